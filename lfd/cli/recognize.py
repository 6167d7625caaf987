"""``lfd recognize``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from lfd.cli.models import refuse_other_data
from lfd.cli.options import (
    NO_LOAD_OPTIONS,
    Flag,
    LoadOptions,
    Picture,
    Seconds,
    config_in,
    option_at,
    with_output,
)
from lfd.cli.terminal import say, table
from lfd.errors import LfdError
from lfd.runs import recognizing
from lfd.runs.config_files import read_config
from lfd.runs.folder import refuse_inputs
from lfd.runs.recognizing import RecognitionConfig

Classes = Annotated[
    tuple[str, ...], Parameter(alias="--class", metavar="LABEL=SOURCE", consume_multiple=1)
]


def recognize(
    *source: str,
    classes: Classes = (),
    model: Path | None = None,
    partial: Flag = False,
    until: Seconds = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    plot: Picture = None,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Say which skill each motion is, if any.

    Args:
        source: The motions, as files, folders or globs; or a config.
        classes: The demos of each skill. A bare file or folder is labelled by its name.
        model: A saved recognizer, in place of classes.
        partial: The motions may be only beginnings.
        until: Use only so many seconds of each motion, as a beginning.
        output: A file to save the recognizer in; for a config, the folder in place of its own.
        plot: A PNG, PDF or SVG file for a figure of the probabilities.
    """
    if path := config_in(source, load):
        if classes or model:
            raise LfdError(f"{path} names the classes or the model. Leave those options out.")
        changes = [*(["partial=true"] if partial else []), *([f"until={until}"] if until else [])]
        task = read_config(RecognitionConfig, path, with_output(changes, output))
        output = Path(task.output or ".")
        recognizer, answers = task.run(output)
    else:
        if not source and not output:
            raise LfdError("Name the motions to recognize, or a file to save in with -o.")
        data = {
            "classes": _classes(classes, load),
            "model": model and str(model),
            "motions": load.section(source).model_dump() if source else None,
        }
        task = RecognitionConfig.checked(data | {"partial": partial, "until": until}, option_at)
        if output:
            refuse_inputs([output], task.inputs())
            refuse_other_data(output, "recognizer")
        recognizer = task.recognizer()
        answers = task.answers(recognizer)
        if output:
            recognizer.save(output)
    if answers and plot:
        recognizing.draw(answers, plot)
    if answers:
        table(recognizing.HEADER, recognizing.rows(answers))
    if output:
        say(f"{recognizer}. Wrote {output}")


def _classes(words: Sequence[str], load: LoadOptions) -> dict[str, Any]:
    """A label that is given again gets more demos."""
    sources: dict[str, list[str]] = {}
    bare: set[str] = set()
    for word in words:
        label, equals, source = word.partition("=")
        if not equals or Path(word).exists():
            path = Path(word).absolute()
            label, source = path.name if path.is_dir() else path.stem, word
            if label in bare:
                raise LfdError(f"Two classes are named {label!r}. Name them, as in LABEL={word}.")
            bare.add(label)
        sources.setdefault(label, []).append(source)
    return {label: load.section(paths).model_dump() for label, paths in sources.items()}
