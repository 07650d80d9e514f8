"""Time the scene backbones and their operations: `python -m benchmarks.backbones [SCENES]`."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks import usual
from benchmarks.measure import DEVICE, Work, peak_megabytes, race
from pcl_kit import ops
from pcl_kit.data.frames import UNIT, random_frames
from pcl_kit.data.rooms import builtin_rooms
from pcl_kit.data.scenes import Scene, load_scenes
from pcl_kit.models import BACKBONES
from pcl_kit.ops import sparse

BATCH, POINTS = 2, 8192


def step(network: Callable[[Tensor], Tensor], clouds: Tensor) -> None:
    network(clouds).square().mean().backward()


def cases(room: Scene) -> Iterator[tuple[str, Work, Work]]:
    frames = torch.stack([f.cloud(POINTS) for f in random_frames([room], BATCH)]).to(DEVICE)
    whole = torch.from_numpy(room.xyz / UNIT)[None].to(DEVICE)
    centres = ops.take_rows(frames, ops.farthest_points(frames, 512))
    for name, arguments in (("farthest_points", (512,)), ("ball_query", (centres, 0.2, 64))):
        ours, theirs = (partial(getattr(home, name), frames, *arguments) for home in (ops, usual))
        yield name, ours, theirs
    keys, _ = sparse.voxelise(whole, 0.05 / UNIT)
    yield (
        f"neighbour map, {len(keys)} voxels",
        partial(sparse.neighbour_map, keys),
        partial(usual.neighbour_table, sparse.unpack(keys)[1]),
    )
    for name, clouds in (("pointnet2", frames), ("point_vit", frames), ("sr_unet", whole)):
        model = BACKBONES[name]().to(DEVICE)
        plain = partial(getattr(usual, name), model)
        title = f"{name} step, {len(clouds)} x {clouds.shape[1]} points"
        yield title, partial(step, model.per_point, clouds), partial(step, plain, clouds)
    for name, kind in BACKBONES.items():
        used = peak_megabytes(partial(step, kind().to(DEVICE).per_point, frames))
        print(f"{name}: {used:.0f} MB for a step on {BATCH} x {POINTS} points")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="?", help="the first is used; a generated room by default")
    source = parser.parse_args().scenes
    room = next(iter(load_scenes(source).values()))[0] if source else builtin_rooms(1)[0]
    print(f"{DEVICE}, {torch.get_num_threads()} threads")
    for name, ours, theirs in cases(room):
        ours(), theirs()
        fast, slow = race(ours, theirs, repeats=1)
        print(f"{name}: {1000 * fast:.1f} ms, usual {1000 * slow:.1f} ms, {slow / fast:.1f}x")


if __name__ == "__main__":
    main()
