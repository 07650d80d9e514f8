"""ShapeNetPart numbers its parts from 0 to 49 over all classes."""

from itertools import accumulate

CLASSES = str.split(
    "airplane bag cap car chair earphone guitar knife lamp laptop motorbike mug pistol rocket "
    "skateboard table"
)
PART_COUNTS = (4, 2, 2, 4, 4, 3, 3, 2, 4, 2, 6, 2, 3, 3, 3, 3)
PARTS = {  # the part ids of each class
    name: range(end - count, end)
    for name, count, end in zip(CLASSES, PART_COUNTS, accumulate(PART_COUNTS), strict=True)
}
