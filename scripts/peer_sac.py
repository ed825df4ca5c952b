"""SAC in jitted JAX, with ReLU networks: the agent of locomotion.py."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

Tree = Any
BATCH, DISCOUNT, POLYAK = 256, 0.99, 0.01
OPTIMISER = optax.adam(1e-3)


class Trainee(NamedTuple):
    weights: Tree
    moments: Tree

    def step(self, gradient: Tree) -> "Trainee":
        change, moments = OPTIMISER.update(gradient, self.moments)
        return Trainee(optax.apply_updates(self.weights, change), moments)


class Agent(NamedTuple):
    actor: Trainee
    critics: Trainee
    log_temperature: Trainee
    targets: Tree
    key: jax.Array


def new_network(widths: list[int], key: jax.Array) -> Tree:
    keys = jax.random.split(key, len(widths) - 1)
    return [
        (jax.random.normal(own, (inputs, outputs)) / (3 * inputs) ** 0.5, jnp.zeros(outputs))
        for own, (inputs, outputs) in zip(keys, pairwise(widths), strict=True)
    ]


def new_agent(features: int, actions: int, hidden: list[int], seed: int) -> Agent:
    key, first, *others = jax.random.split(jax.random.key(seed), 4)
    actor = new_network([features, *hidden, 2 * actions], first)
    critics = [new_network([features + actions, *hidden, 1], own) for own in others]
    parts = (Trainee(part, OPTIMISER.init(part)) for part in (actor, critics, jnp.zeros(())))
    return Agent._make([*parts, jax.tree.map(jnp.copy, critics), key])


def forward(network: Tree, x: Any) -> Any:
    """Takes NumPy's arrays too."""
    for matrix, bias in network[:-1]:
        x = (x @ matrix + bias).clip(min=0)
    return x @ network[-1][0] + network[-1][1]


def sample(actor: Tree, states: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    mean, raw = jnp.split(forward(actor, states), 2, axis=-1)
    log_sd, noise = raw.clip(-5, 2), jax.random.normal(key, mean.shape)
    drive = mean + jnp.exp(log_sd) * noise
    squash = 2 * (jnp.log(2) - drive - jax.nn.softplus(-2 * drive))
    return jnp.tanh(drive), (jax.scipy.stats.norm.logpdf(noise) - log_sd - squash).sum(-1)


def values(critics: Tree, states: jax.Array, actions: jax.Array) -> jax.Array:
    inputs = jnp.hstack([states, actions])
    return jnp.stack([forward(critic, inputs)[:, 0] for critic in critics])


def update(columns: Tree, count: int, agent: Agent, _: None) -> tuple[Agent, None]:
    key, first, second, third = jax.random.split(agent.key, 4)
    rows = jax.random.randint(first, (BATCH,), 0, count)
    states, actions, rewards, following = (column[rows] for column in columns)
    temperature = jnp.exp(agent.log_temperature.weights)
    moves, densities = sample(agent.actor.weights, following, second)
    later = values(agent.targets, following, moves).min(0) - temperature * densities

    def critic_loss(critics: Tree) -> jax.Array:
        return ((values(critics, states, actions) - rewards - DISCOUNT * later) ** 2).mean(1).sum()

    critics = agent.critics.step(jax.grad(critic_loss)(agent.critics.weights))

    def actor_loss(actor: Tree) -> tuple[jax.Array, jax.Array]:
        moves, densities = sample(actor, states, third)
        worth = values(critics.weights, states, moves).min(0)
        return (temperature * densities - worth).mean(), densities.mean()

    gradient, density = jax.grad(actor_loss, has_aux=True)(agent.actor.weights)
    log_temperature = agent.log_temperature.step(actions.shape[1] - density)
    targets = optax.incremental_update(critics.weights, agent.targets, POLYAK)
    return Agent(agent.actor.step(gradient), critics, log_temperature, targets, key), None


@partial(jax.jit, static_argnums=3, donate_argnums=0)
def train(agent: Agent, columns: Tree, count: int, updates: int) -> Agent:
    """`columns` are the states, actions, rewards and next states, of which `count` are in use."""
    agent, _ = jax.lax.scan(partial(update, columns, count), agent, length=updates)
    return agent
