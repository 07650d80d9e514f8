"""Time DGCNN against its textbook form: `python -m benchmarks.dgcnn`."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile

from benchmarks.textbook import TextbookDGCNN
from pcl_kit.models import DGCNN

BATCH = 16
CASES = [(1024, 20), (2048, 15)]


def training_step(model: nn.Module, clouds: Tensor) -> None:
    model.train().zero_grad()
    model(clouds).square().mean().backward()


@torch.no_grad()
def inference(model: nn.Module, clouds: Tensor) -> None:
    model.eval()(clouds)


def seconds(work: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def peak_megabytes(work: Callable[[], None], device: str) -> float:
    """The most tensor memory that `work` holds at once."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        work()
    events = [e for e in trace.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]
    return float(torch.tensor(changes).cumsum(0).max()) / 1e6


def product_flops(model: DGCNN, n: int, passes: int) -> int:
    """Operations per cloud in the factored form's matrix products; training takes 3 passes."""
    weights = [p for p in model.parameters() if p.ndim == 2]
    distances = sum(weight.shape[1] // 2 for weight in weights[:-1]) * n
    return 2 * n * (distances + passes * sum(weight.numel() for weight in weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False  # equal precision for both forms
    square = torch.randn(2048, 2048, device=device)
    flops = 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(8))
    rows = []
    for n, k in CASES:
        model, clouds = DGCNN(k).to(device), torch.randn(BATCH, n, 3, device=device)
        for task, passes in ((training_step, 3), (inference, 1)):
            ours, usual = partial(task, model, clouds), partial(task, TextbookDGCNN(model), clouds)
            memory = [peak_megabytes(work, device) for work in (ours, usual)]  # also warms up
            pairs = [
                (statistics.median(seconds(ours) for _ in range(3)), seconds(usual))
                for _ in range(repeats)
            ]
            fast, slow = (statistics.median(times) for times in zip(*pairs, strict=True))
            rows.append(
                {
                    "case": f"{n} points, k {k}, {task.__name__}",
                    "clouds/s": BATCH / fast,
                    "textbook": BATCH / slow,
                    "speed-up": slow / fast,
                    "of limit": BATCH * product_flops(model, n, passes) / flops / fast,
                    "MB": memory[0],
                    "textbook MB": memory[1],
                }
            )
    print(f"{device}, {torch.get_num_threads()} threads, matrix product {flops / 1e9:.0f} GFLOP/s")
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
