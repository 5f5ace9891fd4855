"""Dump a small training loop with TensorFlow's Debugger V2."""

import math
from pathlib import Path

import tensorflow as tf


def make(target: Path, scale: float, steps: int) -> None:
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.random.set_seed(0)
    x, y = tf.random.normal([8, 8]), tf.random.normal([8, 8])
    weights = [tf.Variable(tf.random.normal([8, 8], stddev=0.3)) for _ in range(12)]

    @tf.function
    def train(h: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            for w in weights:
                h = tf.tanh(h @ w)
            loss = tf.reduce_mean(tf.square(h - y))
        for w, grad in zip(weights, tape.gradient(loss, weights), strict=True):
            w.assign_sub(0.01 * grad)
        return loss

    tf.debugging.experimental.enable_dump_debug_info(
        str(target), "FULL_HEALTH", circular_buffer_size=-1
    )
    mean = tf.constant(0.0)
    for _ in range(math.ceil(steps * scale)):
        mean = 0.9 * mean + 0.1 * train(x)
    train(x / 0.0)  # The only Inf and NaN values come last, so no reader can stop early.
    tf.debugging.experimental.disable_dump_debug_info()
