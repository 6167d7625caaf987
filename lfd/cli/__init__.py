"""The ``lfd`` command: parse arguments, call the library, print.

A command is one row of ``COMMANDS`` and a function of that name, by default in a module of its own.
It is imported only when the command runs, so that ``lfd --help`` loads no numerical library.
"""

import atexit
import gc
import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter

from lfd import __version__
from lfd.cli.hints import as_keys, as_options
from lfd.cli.terminal import complain, reporting
from lfd.errors import LfdError

COMMANDS = {
    "demo": "Write an example with its config, and run it.",
    "inspect": "Show what recordings or a model hold.",
    "convert": "Turn recorded joints into the tool's poses, or poses into joints.",
    "fit": "Learn a skill from recordings.",
    "reproduce": "Generate a motion from a model.",
    "sample": "Write random motions of a model to a file, or as a LeRobot dataset.",
    "place": "Move a skill that was learned with frames to a new scene.",
    "blend": "Make a skill that lies between others.",
    "chain": "Join skills, one after the other.",
    "train": "Run a YAML config: fit, reproduce and plot.",
    "compare": "Rank the backends on recordings, and draw them side by side.",
    "sweep": "Fit and score skills, backends and options in parallel.",
    "recognize": "Say which skill a motion is, if any.",
    "complete": "Predict the rest of a motion from its beginning.",
    "check-driver": "Check a robot's driver, before its first replay.",
    "record": "Record demonstrations.",
    "replay": "Play a recording or a model on a robot.",
    "teach": "Teach the simulated arm in the browser.",
}
_REAL_TIME = {"check-driver", "record", "replay", "teach"}  # a long garbage collection stalls these
_SHARED_MODULES = {"demo": "train", "place": "compose", "blend": "compose", "chain": "compose"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 2 after a user's mistake, 130 after Ctrl-C."""
    words = [str(word) for word in (sys.argv[1:] if argv is None else argv)]
    if argv is None:
        # Imports make many objects and little garbage. Searching them for cycles, on the way and
        # again at exit, would take a third of a short command's time.
        gc.set_threshold(500_000 if _REAL_TIME.isdisjoint(words[:1]) else 100_000)
        atexit.register(gc.freeze)
    reword = as_keys if _runs_a_config(words) else as_options
    try:
        with reporting(reword):
            code = _run(words)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (LfdError, CycloptsError, OSError) as error:
        complain("error", reword(error))
        return 2
    except MemoryError:
        complain("error", "Out of memory. Use fewer demos or channels, or a lower rate.")
        return 2
    except KeyboardInterrupt:
        complain("error", "Interrupted.")
        return 130
    return code or 0


def _run(words: list[str]) -> int | None:
    # Taken for an option that is left out, --limits "$UNSET" would give a motion without limits.
    for before, word in pairwise(["lfd", *words]):
        if not word.strip() or re.fullmatch(r"--[\w-]+=", word):
            raise LfdError(f"The value after {word.strip() or before} is empty.")
        if os.path.expanduser(word).startswith("~"):  # noqa: PTH111 (pathlib's would raise)
            raise LfdError(f"{word} begins with ~ but names no user. Give the file's whole path.")
    # The parser takes "-0.2,0.3" for an option unless something precedes the hyphen.
    words = [f" {word}" if re.match(r"-\.?\d", word) else word for word in words]
    app = partial(_app(), print_error=False, exit_on_error=False)
    try:
        code: int | None = app(words)
    except MissingArgumentError:
        if len(words) < 2 or not words[1].startswith("-"):
            raise
        code = app(_files_first(words))
    return code


def _files_first(words: list[str]) -> list[str]:
    """The command with its files moved out of a list that took them in: ``--set a=1 run.yaml``."""
    files: list[str] = []
    others: list[str] = []
    for before, word in pairwise(words):
        is_file = not before.startswith("-") and (os.path.lexists(word) or "*." in word)
        (files if is_file else others).append(word)
    return [words[0], *files, *others]


def _runs_a_config(words: list[str]) -> bool:
    takes_one = words[:1] in (["train"], ["sweep"], ["compare"], ["recognize"])
    return takes_one and any(word.lower().endswith((".yaml", ".yml")) for word in words)


def _app() -> App:
    app = App(
        name="lfd",
        help="Robot learning from demonstration: recordings in, safe and adaptable motions out.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), show_default=False, json_list=False),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        module = name.replace("-", "_")
        app.command(
            f"lfd.cli.{_SHARED_MODULES.get(name, module)}:{module}",
            name=name,
            help=summary,
            sort_key=place,
        )
    return app
