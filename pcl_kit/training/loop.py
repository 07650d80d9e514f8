"""The one training loop. Every stage is a module whose forward pass returns its losses."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np
import torch
from torch import Generator, Tensor, nn

from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.progress import progress
from pcl_kit.training import checkpoints
from pcl_kit.training.processes import agree_on_buffers, make_accelerator


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    epochs: float
    batch: int
    learning_rate: float
    weight_decay: float = 0.0
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    _: KW_ONLY
    cosine: bool = True  # a short warm-up, then cosine decay; otherwise a constant rate
    min_steps: int = 1  # for small collections

    def steps(self, n_shapes: int) -> int:
        return max(self.min_steps, math.ceil(self.epochs * n_shapes / self.batch))

    def shortened(self, share: float) -> Schedule:
        return replace(
            self, epochs=share * self.epochs, min_steps=math.ceil(share * self.min_steps)
        )

    def rate(self, step: int, steps: int) -> float:
        if not self.cosine:
            return self.learning_rate
        warm_up = min(1.0, (step + 1) / (0.03 * steps))
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / steps)) / 2


@dataclass(frozen=True)
class History:
    losses: Tensor  # (steps, terms)
    seconds: float  # of the training itself, also when it came from the cache


def train(
    task: nn.Module,
    schedule: Schedule,
    n_shapes: int,
    *,
    name: str,
    seed: int,
    paces: Mapping[str, float] | None = None,
) -> History:
    """Minimise the sum of `task(step, generator)`, a vector of losses, in place.

    `paces` scales the learning rate of the submodules that it names.

    The task's code, data, settings and starting weights name the checkpoint. So a finished run is
    loaded, a killed one resumes to the same result, and a changed one starts afresh.
    """
    accelerator, steps = make_accelerator(), schedule.steps(n_shapes)
    setting = accelerator.mixed_precision, accelerator.num_processes
    path = checkpoints.path_for(name, train, task.train(), schedule, steps, seed, paces, setting)
    optimizer = _optimizer(task.to(device()), schedule, paces or {})
    losses, earlier = torch.zeros(0), 0.0
    if saved := checkpoints.read_entry(path):
        task.load_state_dict(checkpoints.under("task.", saved))
        checkpoints.restore_optimizer(optimizer, checkpoints.under("optimizer.", saved))
        losses, earlier = saved["losses"], float(saved["seconds"])
    accelerator.wait_for_everyone()  # all have read the checkpoint before it is rewritten

    prepared, stepper = accelerator.prepare(task, optimizer)
    start = last_saved = time.perf_counter()
    seconds, recent = earlier, []
    for step in progress(range(len(losses), steps), name):
        for group in optimizer.param_groups:
            group["lr"] = group["pace"] * schedule.rate(step, steps)
        terms = prepared(step, seeded_generator(seed, step))
        stepper.zero_grad()
        accelerator.backward(terms.sum())
        stepper.step()
        recent.append(terms.detach())  # reading a loss would make the host wait for the device
        if (finished := step + 1 == steps) or checkpoints.is_due(last_saved):
            losses, recent = torch.cat([losses, torch.stack(recent).float().cpu()]), []
            if len(diverged := (~losses.isfinite()).nonzero()):
                at = int(diverged[0, 0])
                raise InputError(f"{name} diverged at step {at}: lower its learning rate")
            last_saved = time.perf_counter()
            seconds = earlier + last_saved - start
            if accelerator.is_main_process:
                state = {"losses": losses, "seconds": torch.tensor(seconds)}
                state |= checkpoints.weights_of(task, "task.")
                if not finished:
                    state |= checkpoints.optimizer_tensors(optimizer, "optimizer.")
                checkpoints.write_entry(path, state)
    accelerator.unwrap_model(prepared, keep_fp32_wrapper=False).eval().zero_grad()
    agree_on_buffers(task)
    return History(losses, seconds)


def _optimizer(
    task: nn.Module, schedule: Schedule, paces: Mapping[str, float]
) -> torch.optim.Optimizer:
    pace = {p: paces[name] for name in paces for p in task.get_submodule(name).parameters()}
    runs = groupby(task.parameters(), lambda parameter: pace.get(parameter, 1.0))
    groups = [{"params": list(run), "pace": own} for own, run in runs]
    rate, decay = schedule.learning_rate, schedule.weight_decay
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=decay)
    adam = torch.optim.AdamW if schedule.optimizer == "adamw" else torch.optim.Adam
    return adam(groups, rate, weight_decay=decay, fused=True)


def seeded_generator(*seeds: int) -> Generator:
    """A random stream on the training device, independent for each tuple of seeds."""
    return torch.Generator(device()).manual_seed(
        int(np.random.SeedSequence(seeds).generate_state(1)[0])
    )


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the initial weights of modules built inside, leaving the caller's stream alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def draw(n: int, size: int, generator: Generator) -> Tensor:
    """min(size, n) distinct positions below n."""
    return torch.randperm(n, generator=generator, device=generator.device)[:size]


def on_host(generator: Generator) -> Generator:
    """A stream on the CPU for the same step, whose draws can be read without waiting."""
    is_there = generator.device.type == "cpu"
    return generator if is_there else Generator().manual_seed(generator.initial_seed())


@torch.no_grad()
def follow(trailing: nn.Module, leading: nn.Module, rate: float) -> None:
    """Move one network's weights a share of the way to its twin's."""
    for slow, fast in zip(trailing.parameters(), leading.parameters(), strict=True):
        slow.lerp_(fast, rate)
