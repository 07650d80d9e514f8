"""How a fit grows with the collection, and what feeding a step costs.

`python -m benchmarks.scaling fit N` and `python -m benchmarks.scaling feeding`
"""

import argparse
import os
import resource
import tempfile
import time
from functools import partial

import numpy as np
import torch

from benchmarks.measure import race, seconds
from pcl_kit import PointCluster, metrics
from pcl_kit.data.builtin import builtin_shapes
from pcl_kit.data.images import RenderedImages, jitter_images
from pcl_kit.data.prepare import prepare
from pcl_kit.device import device
from pcl_kit.pretraining.crosspoint import CrossPoint
from pcl_kit.training.loop import draw, on_host, seeded_generator
from pcl_kit.training.profiles import LAPTOP


def generated(n_shapes: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Stretched copies of 3,000 generated shapes of 1,024 points, and their classes."""
    shapes, rng = builtin_shapes(200, 1024), np.random.default_rng(0)
    rows = np.arange(n_shapes) % len(shapes)
    clouds = [shapes.clouds[row] * rng.uniform(0.85, 1.15, 3).astype("f4") for row in rows]
    return clouds, shapes.true_labels()[rows]


def fit(n_shapes: int, pretrained: bool) -> None:
    clouds, labels = generated(n_shapes)
    model = PointCluster(pretrained=pretrained).fit(clouds[:50])  # loads the kernels
    busy, fitting = time.process_time(), seconds(partial(model.fit, clouds))
    busy, peak = time.process_time() - busy, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    accuracy = metrics.accuracy(labels, model.labels_)
    print(f"{n_shapes} shapes: fit {fitting:.0f} s ({busy:.0f} s of CPU), ACC {accuracy:.3f}")
    rate = len(clouds[:1000]) / seconds(partial(model.predict, clouds[:1000]))
    print(f"peak {peak / 2**20:.1f} GB with the input, predict {rate:.0f}/s")


def feeding() -> None:
    sizes, settings, generator = LAPTOP.encoder, LAPTOP.pretraining, seeded_generator(0)
    clouds = prepare(builtin_shapes(20, 1024).clouds, 1024, "z").points.to(device())
    images = RenderedImages(clouds, settings.image_size, settings.images_per_shape)
    task, batch = CrossPoint(clouds, images, sizes, settings).to(device()), settings.schedule.batch
    rendering = seconds(lambda: images.bank) / len(clouds) * batch / settings.schedule.epochs

    def feed() -> None:
        rows = draw(len(clouds), batch, host := on_host(generator))
        sizes.strong(clouds[rows.repeat(2)], sizes.points, generator)
        jitter_images(images.pick(rows, host).to(device()) / 255, generator)

    def step() -> None:
        task(0, generator).sum().backward()

    step()
    fed, whole = race(feed, step, repeats=25)
    share = (fed + rendering) / (whole + rendering)
    print(f"{torch.get_num_threads()} threads: a CrossPoint step takes {1000 * whole:.0f} ms")
    print(f"augmentation {1000 * fed:.1f} ms, rendering {1000 * rendering:.1f} ms: {share:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fit", "feeding"])
    parser.add_argument("shapes", type=int, nargs="?", default=4350)
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["PCL_KIT_CACHE"]:
        fit(arguments.shapes, arguments.pretrained) if arguments.what == "fit" else feeding()


if __name__ == "__main__":
    main()
