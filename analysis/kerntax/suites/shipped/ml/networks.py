"""Neural networks on JAX's CPU backend: a batch of inference, or a step of gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kerntax.suites.shipped.ml.job import Job, noise

CLASSES = 10
LEARNING_RATE = 0.01

# JAX's arrays and NumPy's. JAX is optional, so its types cannot be relied on.
Array = Any


@dataclass(frozen=True)
class Network:
    example: tuple[int, ...]  # the shape of one input
    layers: tuple[tuple[int, ...], ...]  # the shape of each layer's weights
    logits: Callable[[list[Array], Array], Array]


def _dense(weights: list[Array], values: Array) -> Array:
    for layer in weights[:-1]:
        values = jax.nn.relu(values @ layer)
    return values @ weights[-1]


def _convolutional(weights: list[Array], images: Array) -> Array:
    for kernel in weights[:-1]:
        images = jax.nn.relu(
            jax.lax.conv_general_dilated(
                images, kernel, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
        )
    return images.reshape(len(images), -1) @ weights[-1]


def _lstm(weights: list[Array], sequences: Array) -> Array:
    gates, output = weights

    def step(state: tuple[Array, Array], inputs: Array) -> tuple[tuple[Array, Array], None]:
        hidden, cell = state
        admit, keep, emit, new = jnp.split(jnp.hstack([inputs, hidden]) @ gates, 4, axis=1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(new)
        return (jax.nn.sigmoid(emit) * jnp.tanh(cell), cell), None

    empty = jnp.zeros((len(sequences), len(output)))
    (hidden, _), _ = jax.lax.scan(step, (empty, empty), sequences.swapaxes(0, 1))
    return hidden @ output


DENSE = Network((784,), ((784, 512), (512, 512), (512, CLASSES)), _dense)
CONVOLUTIONAL = Network(
    (32, 32, 3), ((3, 3, 3, 32), (3, 3, 32, 64), (8 * 8 * 64, CLASSES)), _convolutional
)
LSTM = Network((32, 64), ((64 + 128, 4 * 128), (128, CLASSES)), _lstm)


def _prepare(network: Network, batch: int) -> tuple[list[Array], Array]:
    """The weights and a batch of inputs."""
    jax.config.update("jax_platforms", "cpu")
    # Every run starts a new worker. Only the first has to compile.
    jax.config.update("jax_compilation_cache_dir", "compiled")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    weights = [noise(*shape) / np.sqrt(np.prod(shape[:-1])) for shape in network.layers]
    return jax.device_put(weights), jax.device_put(noise(batch, *network.example))


def _inference(network: Network, batch: int) -> Job[Array]:
    weights, inputs = _prepare(network, batch)
    predict = jax.jit(lambda weights, inputs: jax.nn.softmax(network.logits(weights, inputs)))

    def check(chances: Array) -> bool:
        return (
            chances.shape == (batch, CLASSES)
            and np.allclose(chances.sum(1), 1)
            and chances.std() > 0
        )

    return Job(lambda: np.asarray(predict(weights, inputs)), check)


def _training(network: Network, batch: int) -> Job[Array]:
    """Each step goes on from the last, and the loss must fall."""
    weights, inputs = _prepare(network, batch)
    labels = np.eye(CLASSES)[np.arange(batch) % CLASSES]
    losses: list[float] = []

    def loss(weights: list[Array], inputs: Array) -> Array:
        return -(jax.nn.log_softmax(network.logits(weights, inputs)) * labels).sum() / batch

    def descend(weights: list[Array], inputs: Array) -> tuple[list[Array], Array]:
        before, slopes = jax.value_and_grad(loss)(weights, inputs)
        return [w - LEARNING_RATE * slope for w, slope in zip(weights, slopes, strict=True)], before

    compiled = jax.jit(descend)

    def step() -> float:
        nonlocal weights
        weights, before = compiled(weights, inputs)
        losses.append(float(before))
        return losses[-1]

    step()
    return Job(step, lambda last: last < losses[0])


dense_inference = partial(_inference, DENSE)
dense_training = partial(_training, DENSE)
convolutional_inference = partial(_inference, CONVOLUTIONAL)
convolutional_training = partial(_training, CONVOLUTIONAL)
lstm_inference = partial(_inference, LSTM)
lstm_training = partial(_training, LSTM)
