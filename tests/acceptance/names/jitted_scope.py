# Six operations are fused into one kernel with no lines. The name stack is the module.
# expect: nan-born
# names: module=encoder/head operator=log
# at most: 1
import jax
import numpy


def inner(x):
    doubled = x * 2
    return jax.numpy.log(doubled)  # <- here


@jax.jit
def model(x):
    with jax.named_scope("encoder"):
        gain = jax.numpy.exp(x) + 1
        with jax.named_scope("head"):
            score = inner(x)
    return gain / (score + 3)


values = numpy.ones((4, 16), "float32")
values[2, 3] = -1
print(numpy.isnan(numpy.asarray(model(values))).sum())
