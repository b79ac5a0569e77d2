"""The compiled library's errors and warnings, as Python's users should see them."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ninefold import _core
from ninefold._images import Argument
from ninefold._options import ApplyOptions, keyword_of, rows_of

_ROWS = rows_of("register", "realign", "template")
_KEYWORDS = {*_ROWS, *ApplyOptions.__annotations__, "outputs", "transform"}
_PHRASES = {
    "LOW:HIGH, such as 0.5:2": "(low, high), such as (0.5, 2)",
    "AXIS=FIRST:LAST:COUNT, such as rx=-30:30:7": 'a mapping such as {"rx": (-30, 30, 7)}',
}
_OPTION = re.compile(
    r"""`[^`]*`  # A command to type stays as it is.
    | (?<![^\s(]) --(?P<name>[a-z]+(?:-[a-z]+)*) (?![\w/-]|\.\w)
      (?:[ ] (?: (?P<word>allow|off|cpu|linear|float32|mean|thorough)\b
               | (?P<numbers>\d+(?:\.\d+)? (?:[:,]\d+(?:\.\d+)?)*) ))?""",
    re.VERBOSE,
)


class Note(NamedTuple):
    """A reason or a warning: a code for programs and a sentence for people."""

    code: str
    message: str


class Warning(UserWarning):
    """`code` is as in result.json. `scan` is a file's name, or else such as "<moving>"."""

    def __init__(self, message: str, code: str = "", scan: str = "") -> None:
        super().__init__(message)
        self.code, self.scan = code, scan


def _as_keyword(found: re.Match[str]) -> str:
    name = (found["name"] or "").replace("-", "_")
    if _ROWS.get(name) == "":
        rest = found[0].removeprefix(f"--{found['name']}")
        return f"{keyword_of(name)}={not name.startswith('no_')}{rest}"
    if name not in _KEYWORDS:
        return found[0]
    name = keyword_of(name)
    if found["numbers"]:
        values = re.split("[:,]", found["numbers"])
        return f"{name}={values[0]}" if len(values) == 1 else f"{name}=({', '.join(values)})"
    return f'{name}="{found["word"]}"' if found["word"] else name


def in_python(message: str) -> str:
    """With keywords for the command line's options."""
    for phrase, ours in _PHRASES.items():
        message = message.replace(phrase, ours)
    return _OPTION.sub(_as_keyword, message)


def notes_of(entries: Sequence[Mapping[str, str]]) -> list[Note]:
    """From those of a result.json."""
    return [Note(entry["code"], in_python(entry["message"])) for entry in entries]


@contextlib.contextmanager
def errors_in_python() -> Iterator[None]:
    try:
        yield
    except _core.InputError as error:
        error.args = (in_python(str(error)),)
        raise


def _warning(note: Note | _core.Note, images: Sequence[Argument]) -> Warning:
    """A note that starts with none of `images`, or of the files in them, is about the first."""
    text = in_python(note.message)
    for image in images:
        if text.startswith(f"<{image.role}>: "):
            return Warning(image.name + text.removeprefix(f"<{image.role}>"), note.code, image.name)
        if text.startswith((f"{image.name}: ", os.path.join(image.name, ""))):
            return Warning(text, note.code, image.name)
    if not images:  # It is about a transform's file, which it names.
        return Warning(text, note.code, text.partition(": ")[0])
    return Warning(f"{images[0].name}: {text}", note.code, images[0].name)


def warn(notes: Iterable[Note | _core.Note], images: Sequence[Argument]) -> None:
    """On behalf of the caller's caller."""
    for note in notes:
        warnings.warn(_warning(note, images), stacklevel=3)
