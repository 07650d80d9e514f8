"""Which columns of a table hold x, y and z. That is read from their names, and never guessed."""

import re

from pcl_kit.errors import InputError

_PLACE = r"(?:pos|position|points?|pt|coord\w*?|vertex|loc|location|cartesian)[ _.:]?"
_UNIT = r"(?:[ _.-]?(?:[cm]?m|ft|pos|position|coord\w*))?\.?"
_SPELLINGS = (  # for x, y and z; an earlier row wins
    ("x", "y", "z"),
    tuple(f"{_PLACE}{number}|(?:{_PLACE})?{axis}{_UNIT}" for number, axis in enumerate("xyz")),
    (
        f"(?:e|east|easting){_UNIT}",
        f"(?:n|north|northing){_UNIT}",
        f"(?:z|h|el|elev|elevation|height){_UNIT}",
    ),
    ("x", "y", f"(?:elev|elevation|height){_UNIT}"),
)
_PLACEHOLDER = re.compile(r"(?:v|x|c|col|column|var|field)?[ _]?\d+")  # as pandas and R make up
_TECHNICAL = re.compile(r"id|\w|[adfnpuv][xyz]|.*[_:].+|\w{1,3}\d|(?:lon|lat|east|north)\w*")


def find_axes(names: list[str]) -> list[int] | None:
    """The positions of x, y and z among lower-case names, if each is there exactly once."""
    for patterns in _SPELLINGS:
        found = [[at for at, name in enumerate(names) if re.fullmatch(p, name)] for p in patterns]
        if all(len(places) == 1 for places in found):
            return [places[0] for places in found]
    return None


def unnamed_axes(names: list[str]) -> list[int] | None:
    """For a header that names no axes. None means that it says as little as having no header."""
    indexed = names[0] in ("", "unnamed: 0")
    if not all(map(_PLACEHOLDER.fullmatch, names[indexed:])):
        raise InputError(f"cannot tell x, y and z among {', '.join(names)[:80]}: name them so")
    return [1, 2, 3] if indexed else None


def reads_as_prose(names: list[str]) -> bool:
    """Whether words are a sentence that happens to have as many as there are columns."""
    return sum(bool(_TECHNICAL.fullmatch(name)) for name in names) < 2
