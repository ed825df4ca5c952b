#!/usr/bin/env python3
"""Takes two updates of SAC, CQL, IQL and TD3+BC in PyTorch, and has phorl's tests match them.

The losses are written as their papers have them, and autograd does the rest, in float64. Weights,
transitions and noise are waves that tests/control/updates.c computes too. The results replace
tests/control/updates.json.
"""

import copy
import json
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.distributions import Normal, TanhTransform

from common import BUILD, ROOT, execute

FEATURES, ACTIONS, HIDDEN, BATCH, SAMPLES = 3, 2, (4, 3), 100, 2
DISCOUNT, POLYAK, RATE, CRITIC_RATE = 0.9, 0.3, 0.01, 0.02
EXPLORATION, PESSIMISM, EXPECTILE = 0.2, 1.5, 0.7
ALPHA, BETA, WEIGHT = 0.5 / PESSIMISM, 10 / PESSIMISM, 0.25 * PESSIMISM
PACE = 2.5  # of the second action, which is rate-limited
STATE = FEATURES + ACTIONS

torch.set_default_dtype(torch.float64)


def wave(count: int, phase: float) -> Tensor:
    index = torch.arange(count, dtype=torch.float64)
    return torch.sin(phase + 1.7 * index + 0.37 * index * index)


def columns(width: int, phase: float) -> Tensor:
    return wave(BATCH * width, phase).reshape(BATCH, width)


class Batch:
    def __init__(self, update: int) -> None:
        rows = columns(2 * STATE + ACTIONS + 2, 10 + update)
        self.state, self.action, self.next, rest = rows.split([STATE, ACTIONS, STATE, 2], 1)
        self.reward, self.goes_on = rest[:, 0], rest[:, 1] > -0.8
        self.normal = (3 * columns((2 + 2 * SAMPLES) * ACTIONS, 20 + update)).split(ACTIONS, 1)
        self.uniform = columns(SAMPLES * ACTIONS, 30 + update).split(ACTIONS, 1)

    def goal(self, later: Tensor) -> Tensor:
        return (self.reward + DISCOUNT * self.goes_on * later).detach()


def network(inputs: int, outputs: int) -> nn.Module:
    first, second = HIDDEN
    layers = nn.Linear(inputs, first), nn.SiLU(), nn.Linear(first, second), nn.SiLU()
    return nn.Sequential(*layers, nn.Linear(second, outputs))


class Actor(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network, self.linear = network(FEATURES, 2 * ACTIONS), nn.Linear(FEATURES, ACTIONS)

    def forward(self, state: Tensor) -> Normal:
        features, before = state.split([FEATURES, ACTIONS], 1)
        drive, log_sd = self.network(features).chunk(2, 1)
        drive = drive + self.linear(features)
        mean = torch.stack([drive[:, 0], PACE * (drive[:, 1].tanh() - before[:, 1])], 1)
        return Normal(mean, log_sd.clamp(-5, 2).exp())


class Critic(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network = network(FEATURES + ACTIONS, 1)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        value: Tensor = self.network(torch.hstack([state[:, :FEATURES], (action - 0.1) * 1.5]))
        return value[:, 0]


class Part:
    def __init__(self, module: nn.Module, phase: int, rate: float) -> None:
        count = sum(weights.numel() for weights in module.parameters())
        nn.utils.vector_to_parameters(0.6 * wave(count, phase), module.parameters())
        self.module, self.target = module, copy.deepcopy(module)
        self.adam = torch.optim.Adam(module.parameters(), rate)

    def descend(self, loss: Tensor) -> None:
        own = list(self.module.parameters())
        for weights, gradient in zip(own, torch.autograd.grad(loss, own), strict=True):
            weights.grad = gradient
        self.adam.step()

    def follow(self) -> None:
        for slow, fast in zip(self.target.parameters(), self.module.parameters(), strict=True):
            slow.data.lerp_(fast.data, POLYAK)

    def results(self) -> list[list[float]]:
        """Adam's first steps show little but signs, so its mean of the gradients is kept too."""
        own = list(self.module.parameters())
        means = [self.adam.state[weights].get("exp_avg", 0 * weights) for weights in own]
        lists = (own, means, list(self.target.parameters()))
        flat = (nn.utils.parameters_to_vector(each).tolist() for each in lists)
        return [[float(f"{value:.6g}") for value in each] for each in flat]


class Agent:
    def __init__(self) -> None:
        self.critics = [Part(Critic(), phase, CRITIC_RATE) for phase in range(2)]
        self.actor = Part(Actor(), 2, RATE)
        self.temperature = Part(nn.ParameterList([torch.zeros(1)]), 3, CRITIC_RATE)
        self.value = Part(network(FEATURES, 1), 4, CRITIC_RATE)
        self.log_alpha = next(self.temperature.module.parameters())

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        gaussian = self.actor.module(state)
        drive = gaussian.mean + gaussian.stddev * noise
        squash = TanhTransform().log_abs_det_jacobian(drive, drive.tanh())
        return drive.tanh(), (gaussian.log_prob(drive) - squash).sum(1)

    def lower_target(self, state: Tensor, action: Tensor) -> Tensor:
        return torch.minimum(*(part.target(state, action) for part in self.critics)).detach()

    def regress(self, b: Batch, later: Tensor, more: Callable[..., Tensor] | None = None) -> None:
        for part in self.critics:
            loss = (part.module(b.state, b.action) - b.goal(later)).square().mean()
            part.descend(loss + more(part.module) if more else loss)

    def improve_softly(self, b: Batch) -> None:
        action, density = self.sample(b.state, b.normal[1])
        value = torch.minimum(*(part.module(b.state, action) for part in self.critics))
        entropy = ACTIONS * math.log(EXPLORATION * math.sqrt(2 * math.pi * math.e))
        self.actor.descend((self.log_alpha.exp().detach() * density - value).mean())
        self.temperature.descend(-(self.log_alpha * (density.detach() + entropy)).mean())
        for part in self.critics:
            part.follow()


def sac(agent: Agent, b: Batch, _: int) -> None:
    action, density = agent.sample(b.next, b.normal[0])
    agent.regress(b, agent.lower_target(b.next, action) - agent.log_alpha.exp() * density)
    agent.improve_softly(b)


def cql(agent: Agent, b: Batch, _: int) -> None:
    with torch.no_grad():
        states = [b.state] * SAMPLES + [b.next] * SAMPLES
        rivals = [agent.sample(*pair) for pair in zip(states, b.normal[2:], strict=True)]
        rivals += [(action, torch.tensor(0.5**ACTIONS).log()) for action in b.uniform]

    def gap(critic: nn.Module) -> Tensor:
        values = torch.stack([critic(b.state, action) - density for action, density in rivals])
        return WEIGHT * torch.mean(values.logsumexp(0) - critic(b.state, b.action))

    agent.regress(b, agent.lower_target(b.next, agent.sample(b.next, b.normal[0])[0]), gap)
    agent.improve_softly(b)


def iql(agent: Agent, b: Batch, _: int) -> None:
    def value(state: Tensor) -> Tensor:
        return torch.flatten(agent.value.module(state[:, :FEATURES]))

    def without_spreads(gradient: Tensor) -> Tensor:
        return torch.vstack([gradient[:ACTIONS], 0 * gradient[ACTIONS:]])

    lower = agent.lower_target(b.state, b.action)
    advantage = lower - value(b.state)
    agent.value.descend(((EXPECTILE - 1.0 * (advantage < 0)).abs() * advantage**2).mean())
    weight = (BETA * (lower - value(b.state))).exp().clamp(max=100).detach()
    dict(agent.actor.module.named_parameters())["network.4.weight"].register_hook(without_spreads)
    gaussian = agent.actor.module(b.state)
    density = Normal(gaussian.mean.tanh(), gaussian.stddev).log_prob(b.action)
    agent.actor.descend(-(weight * density.sum(1)).mean())
    agent.regress(b, value(b.next))
    for part in (*agent.critics, agent.actor):
        part.follow()


def td3bc(agent: Agent, b: Batch, update: int) -> None:
    noise = (EXPLORATION * b.normal[0]).clamp(-0.5, 0.5)
    following = (agent.actor.target(b.next).mean.tanh() + noise).clamp(-1, 1)
    agent.regress(b, agent.lower_target(b.next, following))
    if update % 2 == 1:
        action = agent.actor.module(b.state).mean.tanh()
        value = agent.critics[0].module(b.state, action)
        gain = ALPHA * value.mean() / value.abs().mean().detach()
        # Adam ignores the common factor, but its mean of the gradients shows it.
        agent.actor.descend(PESSIMISM * ((action - b.action).square().mean() - gain))
        for part in (*agent.critics, agent.actor):
            part.follow()


def main() -> None:
    lines = []
    for learn in (sac, cql, iql, td3bc):
        agent = Agent()
        for update in range(2):
            learn(agent, Batch(update), update)
        parts = [*agent.critics, agent.actor, agent.temperature, agent.value]
        results = json.dumps([part.results() for part in parts], separators=(",", ":"))
        lines.append(f'"{learn.__name__}": {results}')
    (ROOT / "tests/control/updates.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(execute(BUILD / "tests/test-updates", folder=ROOT).text, end="")


if __name__ == "__main__":
    main()
