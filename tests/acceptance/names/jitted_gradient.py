# The gradient of a root divides by it.
# expect: inf-born|nan-born
# names: module=*norm*
# at most: 1
import jax
import numpy


def loss(weights, x):
    with jax.named_scope("scale"):
        hidden = weights * x
    with jax.named_scope("norm"):
        size = jax.numpy.sqrt(hidden)  # <- here
    return size.sum()


weights = numpy.arange(64, dtype="float32")
print(numpy.isfinite(numpy.asarray(jax.jit(jax.grad(loss))(weights, weights + 1))).all())
