"""`pcl-kit segment`: a class for every point of a scanned room."""

from pathlib import Path

import numpy as np

from pcl_kit.data.storeys import judge_storey
from pcl_kit.errors import InputError
from pcl_kit.files.annotating import WRITTEN, check_writable, read_scan, write_scan
from pcl_kit.files.limits import about
from pcl_kit.finetuning.tuned import TunedModel
from pcl_kit.output import atomic_path
from pcl_kit.viz.colours import colours


def segment(
    model: str | Path,
    source: str | Path,
    out: str | Path,
    *,
    up: str = "auto",
    unit: str = "auto",
    columns: int | None = None,
    overwrite: bool = False,
) -> str:
    """Write the scan again, with classes and their colours. Returns a summary."""
    source, out = Path(source).expanduser(), Path(out).expanduser()
    if out.suffix.lower() not in WRITTEN or out.is_dir():
        raise about(out, f"name a file that ends in {', '.join(WRITTEN)}")
    if out.exists() and source.exists() and out.samefile(source):
        raise about(out, "is the scan itself: choose another --out")
    if out.exists() and not overwrite:
        raise about(out, "exists: add --overwrite to replace it")
    tuned = TunedModel.load(model)
    tuned.check_task("rooms")
    scan = read_scan(source, columns)
    try:
        check_writable(scan, out.suffix.lower())
        up, unit = judge_storey(points := np.r_[scan.xyz, scan.surface], up, unit)
        labels = tuned.segment(points, up, unit)[: len(scan.xyz)]
    except InputError as error:
        raise about(source, str(error)) from error
    palette = (255 * colours([*range(len(tuned.classes)), -1])).round().astype(np.uint8)
    with atomic_path(out) as scratch:
        write_scan(scan, labels, palette[labels], tuned.classes, scratch)

    counts = np.bincount(labels[labels >= 0], minlength=len(tuned.classes))
    lines = [f"{label:3} {name}: {counts[label]:,}" for label, name in enumerate(tuned.classes)]
    lines += [f"Up axis: {up}", f"Unit: {unit}"]
    lines += [f"Kept: {', '.join(scan.fields) or 'only the coordinates'}", f"Written: {out}"]
    return "\n".join([f"Points: {len(labels):,}", *lines])
