"""JSON and JSON Lines: columns, rows or nested records."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from lfd.errors import LfdError, Option
from lfd.loaders import column_names
from lfd.loaders.nested import split_recordings
from lfd.loaders.records import build_tree
from lfd.loaders.signals import NoRecordingError, ReadOptions, Recording, Signal
from lfd.loaders.text import read_text

_MAX_BYTES = 256 * 1024**2  # parsed, JSON takes about eight times its size
_SPACE = re.compile(r"\s*")


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The demos of one document, or of one document a line."""
    documents = list(_documents(read_text(path, _MAX_BYTES), options.source))
    data = documents[0] if len(documents) == 1 else documents
    for recording in split_recordings(build_tree(data, options.source), options):
        timed = options.time or options.rate or recording.rate
        if not timed and all(map(_is_setting, recording.signals.items())):
            raise NoRecordingError(
                f"{options.source} holds settings ({recording.contents()}) and no time. "
                "If it is a recording, give ",
                Option("rate"),
                ".",
            )
        yield recording


def _is_setting(item: tuple[str, Signal]) -> bool:
    path, signal = item
    return max(signal.shape) <= 16 and not column_names.is_bookkeeping(path)


def _documents(text: str, source: str) -> Iterator[Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            twice = next(key for key, other in pairwise(keys) if key == other)
            raise LfdError(f"{source} has the key {twice!r} twice in one object. Keep one.")
        return record

    decoder, start = json.JSONDecoder(object_pairs_hook=unique), 0
    while (start := _SPACE.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, start = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise LfdError(
                f"{source}, line {error.lineno}, column {error.colno} is not JSON ({error.msg}). "
                "Correct it or, if the file is cut short, copy it again."
            ) from error
        yield document
