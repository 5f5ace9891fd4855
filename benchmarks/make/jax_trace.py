"""Profile a small training loop with JAX."""

import math
from pathlib import Path

import jax
import jax.numpy as jnp


def loss(params: list[jax.Array], x: jax.Array) -> jax.Array:
    for weights in params:
        x = jnp.tanh(x @ weights)
    return jnp.mean(x**2)


@jax.jit
def train_step(params: list[jax.Array], x: jax.Array) -> list[jax.Array]:
    return [w - 0.01 * g for w, g in zip(params, jax.grad(loss)(params, x), strict=True)]


def make(target: Path, scale: float, steps: int, layers: int) -> None:
    params = [jnp.full((16, 16), 0.01 * (i + 1)) for i in range(layers)]
    x = jnp.ones((8, 16))
    jax.block_until_ready(train_step(params, x))
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    # jax.profiler.trace would also write a JSON copy of every event.
    session = jax._src.lib._profiler.ProfilerSession(options)
    for step in range(math.ceil(steps * scale)):
        with jax.profiler.StepTraceAnnotation("train", step_num=step):
            params = jax.block_until_ready(train_step(params, x))
    target.write_bytes(session.stop())
