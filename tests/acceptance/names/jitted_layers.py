# The layers share one kernel, which XLA runs from a CUDA graph. A row of the sixth's gate sums to 0.
# expect: nan-born
# names: module=block5 operator=div
# at most: 1
import jax
import numpy


def block(x, gate):
    weighted = x * gate
    total = weighted.sum(axis=1, keepdims=True)
    share = weighted / total  # <- here
    return jax.lax.optimization_barrier(share * 2 + x)


@jax.jit
def model(x, gates):
    for number, gate in enumerate(gates):
        with jax.named_scope(f"block{number}"):
            x = block(x, gate)
    return x


gates = [numpy.ones((8, 32), "float32") for _ in range(8)]
for step in range(4):
    gates[5][3] = step < 3
    print(numpy.isnan(numpy.asarray(model(gates[0], gates))).sum())
