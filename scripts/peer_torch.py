"""The ensemble in PyTorch, for benchmark.py. Prints the seconds per update of all members."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus
from torch.utils.data import DataLoader, TensorDataset

from peer import BATCH, BOUNDS_PULL, CLIP, LOWER, RATE, UPPER, Job, seconds_each

STEPS = 16


def new_bounds(*shape: int) -> list[Tensor]:
    return [nn.Parameter(torch.full(shape, start)) for start in (LOWER, UPPER)]


def likelihood(error: Tensor, raw: Tensor, bounds: list[Tensor]) -> Tensor:
    """Averaged over the batch, and summed over the targets and any members."""
    lower, upper = bounds
    log_variance = lower + softplus(upper - softplus(upper - raw) - lower)
    terms = (log_variance + error**2 / log_variance.exp()).sum() / (2 * BATCH)
    return terms + BOUNDS_PULL * (upper - lower).sum()


def textbook_member(job: Job, inputs: Tensor, targets: Tensor) -> Callable[[], int]:
    """The book's arrangement: a member has its own modules, optimiser and DataLoader, and reads
    two figures from each update. It makes an epoch at a time."""
    *body, outputs = job.widths
    trunk = nn.Sequential(*(m for pair in pairwise(body) for m in (nn.Linear(*pair), nn.SiLU())))
    mean, spread = (nn.Linear(body[-1], outputs // 2) for _ in range(2))
    bounds = new_bounds(outputs // 2)
    weights = [*trunk.parameters(), *mean.parameters(), *spread.parameters(), *bounds]
    adam = torch.optim.Adam(weights, RATE)
    rows = torch.randint(len(inputs), (len(inputs),))
    sample = TensorDataset(inputs[rows], targets[rows])
    loader = DataLoader(sample, BATCH, shuffle=True, drop_last=True)

    def epoch() -> int:
        curve = []
        for x, y in loader:
            features = trunk(x)
            error = y - mean(features)
            loss = likelihood(error, spread(features), bounds)
            curve.append((loss.item(), error.square().mean().item()))
            adam.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, CLIP)
            adam.step()
        return len(curve)

    return epoch


def textbook(job: Job, inputs: Tensor, targets: Tensor) -> Callable[[], int]:
    epochs = [textbook_member(job, inputs, targets) for _ in range(job.members)]
    return lambda: sum(epoch() for epoch in epochs) // job.members


def clip_each_member(weights: list[Tensor]) -> None:
    gradients = [weight.grad for weight in weights]
    norms = torch.stack([gradient.flatten(1).norm(dim=1) for gradient in gradients]).norm(dim=0)
    factors = (CLIP / norms).clamp(max=1).view(-1, 1, 1)
    for gradient in gradients:
        gradient.mul_(factors)


def batched(job: Job, inputs: Tensor, targets: Tensor) -> Callable[[], int]:
    """All members in one batched product for each layer, with the fused Adam."""
    torch.set_flush_denormal(True)
    members, count = job.members, len(inputs)
    matrices = [nn.Parameter(torch.randn(members, i, o) / i**0.5) for i, o in pairwise(job.widths)]
    biases = [nn.Parameter(torch.zeros(members, 1, width)) for width in job.widths[1:]]
    bounds = new_bounds(members, 1, job.widths[-1] // 2)
    weights = matrices + biases + bounds
    adam = torch.optim.Adam(weights, RATE, fused=True)
    bootstraps = torch.randint(count, (members, count))

    def work() -> int:
        for _ in range(STEPS):
            rows = bootstraps.gather(1, torch.randint(count, (members, BATCH)))
            x = inputs[rows]
            for layer, (matrix, bias) in enumerate(zip(matrices, biases, strict=True)):
                x = torch.baddbmm(bias, silu(x) if layer else x, matrix)
            mean, raw = x.chunk(2, dim=-1)
            adam.zero_grad()
            likelihood(targets[rows] - mean, raw, bounds).backward()
            clip_each_member(weights)
            adam.step()
        return STEPS

    return work


def main() -> None:
    job = Job.received()
    work = (batched if "batched" in job.variant else textbook)(job, *map(torch.tensor, job.load()))
    work()
    print(seconds_each(work, job.seconds))


if __name__ == "__main__":
    main()
