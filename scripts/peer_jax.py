"""The ensemble in jitted JAX, for benchmark.py. Prints the seconds per update or predicted row.

Which arrangement is fastest depends on the sizes and the processor, so there are several.
"""

import multiprocessing
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from threading import Barrier
from typing import Any

import jax
import jax.numpy as jnp
import optax

from common import CORES
from peer import BATCH, BOUNDS_PULL, CLIP, LOWER, RATE, UPPER, Job, seconds_each

Tree = Any
SCANNED_STEPS, BLOCK_ROWS = 32, 1000
OPTIMISER = optax.chain(optax.clip_by_global_norm(CLIP), optax.adam(RATE))


def new_member(widths: list[int], key: jax.Array) -> Tree:
    keys, targets = jax.random.split(key, len(widths) - 1), widths[-1] // 2
    layers = [
        (jax.random.normal(own, (inputs, outputs)) / inputs**0.5, jnp.zeros(outputs))
        for own, (inputs, outputs) in zip(keys, pairwise(widths), strict=True)
    ]
    return layers, jnp.full(targets, LOWER, jnp.float32), jnp.full(targets, UPPER, jnp.float32)


def forward(member: Tree, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    (*hidden, last), lower, upper = member
    for matrix, bias in hidden:
        x = jax.nn.silu(x @ matrix + bias)
    mean, raw = jnp.split(x @ last[0] + last[1], 2, axis=-1)
    return mean, lower + jax.nn.softplus(upper - jax.nn.softplus(upper - raw) - lower)


def loss(member: Tree, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    mean, log_variance = forward(member, inputs)
    terms = log_variance + (targets - mean) ** 2 * jnp.exp(-log_variance)
    _, lower, upper = member
    return terms.sum(-1).mean() / 2 + BOUNDS_PULL * (upper - lower).sum()


def take_turn(inputs: jax.Array, targets: jax.Array, pupil: Tree) -> Tree:
    def update(state: Tree, rows: jax.Array) -> tuple[Tree, None]:
        member, moments = state
        change, moments = OPTIMISER.update(
            jax.grad(loss)(member, inputs[rows], targets[rows]), moments
        )
        return (optax.apply_updates(member, change), moments), None

    state, bootstrap, key = pupil
    key, draw = jax.random.split(key)
    batches = jax.random.choice(draw, bootstrap, (SCANNED_STEPS, BATCH))
    return jax.lax.scan(update, state, batches)[0], bootstrap, key


def training(job: Job) -> Callable[[], int]:
    inputs, targets = map(jnp.asarray, job.load())

    def enrol(key: jax.Array) -> Tree:
        member = new_member(job.widths, key)
        bootstrap = jax.random.randint(key, (len(inputs),), 0, len(inputs))
        return (member, OPTIMISER.init(member)), bootstrap, key

    keys, turn = jax.random.split(jax.random.key(0), job.members), take_turn
    if "vmap" in job.variant:
        pupils, turn = [jax.vmap(enrol)(keys)], jax.vmap(turn, (None, None, 0))
    else:
        pupils = [enrol(key) for key in keys]
    compiled = jax.jit(turn, donate_argnums=2)

    def work() -> int:
        pupils[:] = jax.block_until_ready([compiled(inputs, targets, pupil) for pupil in pupils])
        return SCANNED_STEPS

    return work


def predict(members: list[Tree], x: jax.Array) -> Tree:
    means, log_variances = map(jnp.stack, zip(*(forward(one, x) for one in members), strict=True))
    epistemic, aleatoric = means.var(0, ddof=1), jnp.exp(log_variances).mean(0)
    return means.mean(0), jnp.sqrt(epistemic + aleatoric), jnp.sqrt(epistemic), jnp.sqrt(aleatoric)


def predict_blocks(members: list[Tree], x: jax.Array) -> Tree:
    return jax.lax.map(partial(predict, members), x.reshape(-1, BLOCK_ROWS, x.shape[-1]))


def prediction(job: Job) -> Callable[[], int]:
    inputs = jnp.asarray(job.load()[0])
    inputs = inputs[: len(inputs) // BLOCK_ROWS * BLOCK_ROWS]
    members = [new_member(job.widths, jax.random.key(seed)) for seed in range(job.members)]
    compiled = jax.jit(predict_blocks if "blocks" in job.variant else predict)

    def work() -> int:
        jax.block_until_ready(compiled(members, inputs))
        return len(inputs)

    return work


def measure(job: Job, core: int | None = None, ready: Barrier | None = None) -> float:
    if core is not None:
        os.sched_setaffinity(0, [core])  # before XLA starts, so that it uses one thread
    work = (prediction if "rows" in job.variant else training)(job)
    work(), work()
    if ready:
        ready.wait(timeout=300)
    return seconds_each(work, job.seconds)


def measure_on_each_core(job: Job) -> float:
    """Adds up the cores' rates, which grants JAX a perfect balance and free communication."""
    share = job if "rows" in job.variant else replace(job, members=1)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(len(CORES)) as pool:
        ready = manager.Barrier(len(CORES))
        times = pool.starmap(measure, [(share, core, ready) for core in CORES])
    return job.members / share.members / sum(1 / time for time in times)


if __name__ == "__main__":
    received = Job.received()
    print(measure_on_each_core(received) if "core" in received.variant else measure(received))
