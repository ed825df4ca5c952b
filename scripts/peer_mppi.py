"""phorl's planner in jitted JAX, for benchmark.py. Prints the seconds per move.

It has the same parts at the same sizes: a behaviour prior with two samples of history, members
that take turns, their disagreement at every eighth step, and a quadratic terminal value. The
weights are random. The gate on the residual and the estimate of drift are left out, in its favour.
"""

import os
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from common import CORES
from peer import ROUNDS, Job, seconds_each
from peer_jax import Tree, new_member

CANDIDATES, HORIZON, STRIDE, HISTORY, ELITE = 256, 20, 8, 2, 6
PRIOR_WIDTH = 12
KNOTS = [0, 1, 3, 7, 15, 31]


def new_map(widths: list[int], seed: int) -> Tree:
    """A network, and a linear map beside it."""
    key = jax.random.key(seed)
    direct = 0.01 * jax.random.normal(key, (widths[0], widths[-1]))
    return new_member(widths, key)[0], direct


def apply(weights: Tree, x: jax.Array) -> jax.Array:
    (*hidden, last), direct = weights
    values = x
    for matrix, bias in hidden:
        values = jax.nn.silu(values @ matrix + bias)
    return jnp.asarray(0.1 * (values @ last[0] + last[1]) + x @ direct)


def returns(weights: Tree, start: Tree, offsets: jax.Array, first: jax.Array) -> Tree:
    """Offsets are [steps][candidates][actions]. Gives them too, as the range allowed them."""
    members, prior, value = weights

    def doubt(point: jax.Array) -> jax.Array:
        opinions = jax.vmap(apply, (0, None))(members, point)
        return 0.1 * STRIDE * jnp.sqrt(opinions.var(0).mean(1))

    def step(past: Tree, given: Tree) -> tuple[Tree, Tree]:
        (state, changes, moves), (now, offset) = past, given
        usual = jnp.tanh(apply(prior, jnp.concatenate(past, 1)))
        move = jnp.clip(usual + offset, -1, 1)
        point, turn = jnp.concatenate([state, move], 1), now % len(members[1])
        change = apply(jax.tree.map(lambda w: w[turn], members), point)
        cost = jax.lax.cond(now % STRIDE == 0, doubt, lambda x: jnp.zeros(len(x)), point)
        cost += state[:, 0] ** 2 + 0.002 * ((move - moves[:, : move.shape[1]]) ** 2).sum(1)
        changes = jnp.concatenate([change, changes[:, : -change.shape[1]]], 1)
        moves = jnp.concatenate([move, moves[:, : -move.shape[1]]], 1)
        return (state + change, changes, moves), (cost, move - usual)

    past = jax.tree.map(lambda row: jnp.tile(row, (offsets.shape[1], 1)), start)
    times = first + jnp.arange(HORIZON)
    (state, _, moves), (costs, allowed) = jax.lax.scan(step, past, (times, offsets))
    end = jnp.concatenate([state, moves[:, : offsets.shape[2]]], 1)
    return ((end @ value) * end).sum(1) - costs.sum(0), allowed


def plan_move(rounds: int, weights: Tree, start: Tree, plan: jax.Array, key: jax.Array) -> Tree:
    pairs, times = CANDIDATES // rounds // 2, np.arange(HORIZON)
    shapes = np.stack([np.interp(times, KNOTS, row) for row in np.eye(len(KNOTS))], 1)

    def search(plan: jax.Array, turn: jax.Array) -> tuple[jax.Array, None]:
        knots = jax.random.normal(jax.random.fold_in(key, turn), (len(KNOTS), pairs, plan.shape[1]))
        sizes = 2.0 ** (-turn - 4 * jnp.arange(pairs) / pairs)
        changes = jnp.tensordot(shapes.astype("f4"), knots * sizes[:, None], 1)
        offsets = plan[:, None] + jnp.hstack([changes, -changes])
        earned, tried = returns(weights, start, offsets, 3 * turn + 2)
        best = jax.lax.top_k(earned, ELITE + 1)[0]
        shares = jax.nn.softmax(3 * (earned - best[0]) / (best[0] - best[-1] + 1e-20))
        return jnp.einsum("c,tca->ta", shares, tried), None

    plan = jax.lax.scan(search, jnp.vstack([plan[1:], plan[-1:]]), jnp.arange(rounds))[0]
    return plan, jax.random.split(key)[0]


def planning(job: Job) -> Callable[[], int]:
    inputs, *hidden, outputs = job.widths
    states, actions = outputs // 2, inputs - outputs // 2
    members = [new_map([inputs, *hidden, states], seed) for seed in range(job.members)]
    prior = new_map([states + HISTORY * inputs, PRIOR_WIDTH, actions], job.members)
    weights = jax.tree.map(lambda *parts: jnp.stack(parts), *members), prior, -jnp.eye(inputs)
    start = jnp.full(states, 0.3), jnp.zeros(HISTORY * states), jnp.zeros(HISTORY * actions)
    compiled = jax.jit(partial(plan_move, ROUNDS[job.variant.partition(",")[0]]))
    carried = [jnp.zeros((HORIZON, actions)), jax.random.key(0)]

    def work() -> int:
        carried[:] = jax.block_until_ready(compiled(weights, start, *carried))
        return 1

    return work


if __name__ == "__main__":
    received = Job.received()
    if "one core" in received.variant:
        os.sched_setaffinity(0, CORES[:1])  # before XLA starts, so that it uses one thread
    one_move = planning(received)
    one_move(), one_move()
    wall, cpu = time.perf_counter(), time.process_time()
    each = seconds_each(one_move, received.seconds)
    busy = (time.process_time() - cpu) / (time.perf_counter() - wall)
    print(each * min(busy, 1))  # time spent waiting for a core does not count
