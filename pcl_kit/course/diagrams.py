"""The course's diagrams: rows of boxes, each joined to the next."""

from collections.abc import Collection, Sequence

import matplotlib.pyplot as plt
from matplotlib.patches import FancyBboxPatch

type Place = tuple[int, int]  # row and column

_MAP = (
    "Shapes/lesson 1 | Stage 1: features/lesson 2 | Stage 2: clusters/lessons 3 and 4"
    " | Stage 3: repairs/lessons 5 and 6 | What is it worth?/lessons 7 and 8",
    "Rooms | Pre-training/lesson 9 | Fine-tuning/lesson 10",
    "Your scans | The fused recipe/lesson 11 | Look and correct/lesson 12",
)
_METHODS = "PointCluster", "PointClustering", "The kit's own"
_LESSONS = [(0, c) for c in (0, 1, 2, 2, 3, 3, 4, 4)] + [(1, 1), (1, 2), (2, 1), (2, 2)]

# Rows, and further arrows. A star marks what has weights that are trained.
_FLOWS: dict[str, tuple[Sequence[str], Sequence[tuple[Place, Place]]]] = {
    "dgcnn": (
        [
            "cloud/(N, 3) | *EdgeConv/(N, C₁) | *EdgeConv/(N, C₂)",
            " | | join the layers/(N, C₁ + C₂) | *lift each point/(N, L) | max and mean/(2L)",
        ],
        [((0, 1), (1, 2)), ((0, 2), (1, 2))],
    ),
    "crosspoint": (
        [
            " | two altered/copies | *DGCNN/features f | *projection/z¹ and z²"
            " | intra-modal/Eq. 1-2",
            "shape | one picture | *ResNet | *projection/h | cross-modal/Eq. 3-4",
        ],
        [((1, 0), (0, 1)), ((0, 3), (1, 4))],
    ),
    "e_step": (
        [
            " | *head/probabilities p | most confident/Eq. 5",
            "features f/of M shapes | | their mean γ/Eq. 6 | nearest to γ/Eq. 7 | pseudo-labels",
        ],
        [((1, 0), (0, 1)), ((0, 2), (1, 2)), ((1, 0), (1, 2))],
    ),
    "stage2": (
        [
            "weak copy | frozen DGCNN | head,/no gradient | E-step/Eq. 5-7",
            "strong copy | frozen DGCNN | *head | M-step/Eq. 8",
        ],
        [((0, 3), (1, 3))],
    ),
    "reliable": (
        ["features and/pseudo-labels | nearest Nₛ | share that agree/Eq. 9 | above λ?/Eq. 10"],
        [],
    ),
    "stage3": (
        [
            "reliable shape,/weak copy | *DGCNN and head | first term/Eq. 12",
            "any shape,/weak copy | the same,/no gradient | label, if sure/Eq. 11",
            "that shape,/strong copy | *the same | second term/Eq. 12",
        ],
        [((1, 2), (2, 2))],
    ),
    "baselines": (
        [
            "copy 1 | *online network | *predictor/q | STRL's loss",
            "copy 2 | trailing network/z",
            "shown patches | *encoder | *decoder | Point-MAE's loss/on hidden patches",
        ],
        [((1, 1), (0, 3))],
    ),
    "pointclustering": (
        [
            " | DBSCAN/instances | mean feature/of each instance | k-means over/all frames",
            "frame | *backbone,/on two views | point-level/losses | instance-level/losses",
        ],
        [((1, 0), (0, 1)), ((1, 1), (0, 2)), ((0, 2), (1, 2)), ((0, 3), (1, 3))],
    ),
    "backbones": (
        [
            "PointNet++ | *balls around/many centres | *balls around/few centres"
            " | *interpolate/back to points",
            "SR-UNet | occupied/voxels | *convolve,/ever coarser | *convolve,/ever finer",
            "PointViT | *a token for/each patch | *attention/among tokens"
            " | *interpolate/back to points",
        ],
        [],
    ),
    "fused": (
        [
            "clean and/stand up | describe/in several ways | fixed metric | neighbour/graph"
            " | candidate/clusterings",
            " | | | | the best/silhouette",
        ],
        [((0, 4), (1, 4)), ((0, 2), (1, 4))],
    ),
}


def course_map(lesson: int = 0) -> None:
    """All three methods, with this lesson's step marked."""
    _draw(_MAP, marked=_LESSONS[lesson - 1 : lesson] if lesson else [], names=_METHODS)


def flow(name: str) -> None:
    """How data move through a network or a stage."""
    _draw(*_FLOWS[name])


def _draw(
    rows: Sequence[str],
    arrows: Sequence[tuple[Place, Place]] = (),
    marked: Collection[Place] = (),
    names: Sequence[str] = (),
) -> None:
    texts = {
        (r, c): text.strip()
        for r, row in enumerate(rows)
        for c, text in enumerate(row.split("|"))
        if text.strip()
    }
    width, margin = 1 + max(c for _, c in texts), 0.75 * bool(names)
    _, axes = plt.subplots(figsize=(1.7 * (width + margin), 0.8 * len(rows)))
    axes.set(xlim=(-0.5 - margin, width - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.axis("off")
    boxes = {}
    for (r, c), text in texts.items():
        fill = "#ffd27f" if (r, c) in marked else "#cfe2f3" if text[0] == "*" else "white"
        box = FancyBboxPatch((c - 0.39, r - 0.3), 0.78, 0.6, "round,pad=0.02", fc=fill, ec="0.3")
        boxes[r, c] = axes.add_patch(box)
        axes.text(c, r, text.lstrip("*").replace("/", "\n"), ha="center", va="center", size=9)
    for r, name in enumerate(names):
        axes.text(-0.5, r, name, ha="right", va="center", size=9, weight="bold")
    for a, b in [*(((r, c), (r, c + 1)) for r, c in texts if (r, c + 1) in texts), *arrows]:
        style = {"arrowstyle": "-|>", "color": "0.3", "patchA": boxes[a], "patchB": boxes[b]}
        axes.annotate("", b[::-1], a[::-1], arrowprops=style)
    plt.show()
