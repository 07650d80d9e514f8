import pytest
import torch
from torch import nn

from pcl_kit.cache import cache_dir
from pcl_kit.errors import InputError
from pcl_kit.training import checkpoints
from pcl_kit.training.loop import Schedule, seeded, train


class Line(nn.Module):
    """Learns y = slope * x."""

    def __init__(self, slope=3.0):
        super().__init__()
        with seeded(0):
            self.layer = nn.Linear(1, 1)
        self.slope, self.steps = slope, []

    def forward(self, step, generator):
        self.steps.append(step)
        x = torch.randn(8, 1, generator=generator, device=generator.device)
        return (self.layer(x) - self.slope * x).square().mean()[None]


def fit(task, seed=0, optimizer="adam"):
    schedule = Schedule(100, 1, 0.2, optimizer=optimizer)
    return train(task, schedule, 1, name="line", seed=seed)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_finished_run_is_loaded_and_a_changed_one_is_not(optimizer):
    first, again = Line(), Line()
    histories = fit(first, optimizer=optimizer), fit(again, optimizer=optimizer)
    assert first.layer.weight.item() == pytest.approx(3, abs=0.1)
    assert again.steps == [] and again.layer.weight == first.layer.weight
    assert torch.equal(histories[0].losses, histories[1].losses)
    for task, seed in ((Line(slope=2.0), 0), (Line(), 1)):
        fit(task, seed, optimizer)
        assert len(task.steps) == 100


def test_a_truncated_checkpoint_is_recomputed():
    fit(Line())
    (path,) = (cache_dir() / "runs").iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    fit(task := Line())
    assert len(task.steps) == 100


def test_divergence_is_an_error_and_is_not_stored(monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(InputError, match="line diverged at step 0"):
        fit(Line(slope=float("inf")))
    assert not list(cache_dir().rglob("*.safetensors"))


def test_training_leaves_the_global_random_stream_alone():
    before = torch.get_rng_state()
    fit(Line())
    assert torch.equal(before, torch.get_rng_state())
