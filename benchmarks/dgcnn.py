"""Time DGCNN against its textbook form: `python -m benchmarks.dgcnn`."""

import argparse
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks.measure import DEVICE, peak_megabytes, race, seconds
from benchmarks.textbook import TextbookDGCNN
from pcl_kit import ops
from pcl_kit.models import DGCNN

BATCH = 16
CASES = [(1024, 20), (2048, 15)]


def training_step(model: nn.Module, clouds: Tensor) -> None:
    model.train().zero_grad()
    model(clouds).square().mean().backward()


@torch.no_grad()
def inference(model: nn.Module, clouds: Tensor) -> None:
    model.eval()(clouds)


def product_flops(model: DGCNN, n: int, passes: int) -> int:
    """Operations per cloud in the factored form's matrix products; training takes 3 passes."""
    weights = [p for p in model.parameters() if p.ndim == 2]
    distances = sum(weight.shape[1] // 2 for weight in weights[:-1]) * n
    return 2 * n * (distances + passes * sum(weight.numel() for weight in weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    torch.backends.cudnn.allow_tf32 = False  # equal precision for both forms
    square = torch.randn(2048, 2048, device=DEVICE)
    usual_rate, best_rate = (
        2 * 2048**3 / min(seconds(partial(product, square, square)) for _ in range(8))
        for product in (torch.matmul, ops.linear)
    )
    rows = []
    for n, k in CASES:
        model, clouds = DGCNN(k).to(DEVICE), torch.randn(BATCH, n, 3, device=DEVICE)
        for task, passes in ((training_step, 3), (inference, 1)):
            ours, usual = partial(task, model, clouds), partial(task, TextbookDGCNN(model), clouds)
            memory = [peak_megabytes(work) for work in (ours, usual)]  # also warms up
            fast, slow = race(ours, usual, repeats)
            rows.append(
                {
                    "case": f"{n} points, k {k}, {task.__name__}",
                    "clouds/s": BATCH / fast,
                    "textbook": BATCH / slow,
                    "speed-up": slow / fast,
                    "of matmul": (rate := BATCH * product_flops(model, n, passes) / fast)
                    / usual_rate,
                    "of limit": rate / max(usual_rate, best_rate),
                    "MB": memory[0],
                    "textbook MB": memory[1],
                }
            )
    print(f"{DEVICE}, {torch.get_num_threads()} threads")
    print(f"GFLOP/s: torch.matmul {usual_rate / 1e9:.0f}, ops.linear {best_rate / 1e9:.0f}")
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
