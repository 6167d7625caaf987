"""Read any kind of config from a file, with ``--set key=value`` overrides."""

from collections.abc import Sequence
from typing import Any, TypeVar

from lfd.errors import LfdError
from lfd.files import PathLike, as_path
from lfd.runs.schema import Section, Typed, dotted
from lfd.safe_yaml import Keys, line_of, parse_yaml, read_yaml

COMMAND_OF = {"demos": "train", "skills": "sweep", "classes": "recognize", "motions": "recognize"}
"""The keys that tell the kinds of config apart, and the command that runs each."""

Kind = TypeVar("Kind", bound=Section)


def read_config(kind: type[Kind], path: PathLike, overrides: Sequence[str] = ()) -> Kind:
    """The checked config of this kind in a file. See ``load_config`` for its paths."""
    data = read_yaml(path)
    if not isinstance(data, dict):
        first = next(iter(kind.model_fields))
        raise LfdError(f"{path} is not a config, which starts with '{first}:'. Try: lfd demo")
    marks = data.keys() & COMMAND_OF
    if marks and not marks & kind.model_fields.keys():
        command = f"lfd {COMMAND_OF[min(marks)]} {path}"
        raise LfdError(f"{path} is another kind of config. Run it with: {command}")
    file = as_path(path).absolute()
    # Shorthands are written out first, so that demos.rate=100 applies to "demos: PATH" too.
    data |= {key: part.expand(data[key]) for key, part in kind.parts().items() if key in data}
    data = overridden({"output": f"runs/{file.stem}", **data}, overrides)
    changed = [override.partition("=")[0].strip() for override in overrides]

    def place(keys: Keys) -> str:
        name = dotted(keys)
        if any(f"{name}.".startswith(f"{key}.") or key.startswith(f"{name}.") for key in changed):
            return f"--set {name}"
        return f"{path}, line {line_of(path, keys)}, {name}" if keys else str(path)

    return kind.checked(data, place, file.parent)


def overridden(data: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The data after each ``key=value``, in which a dot steps into a mapping or a list."""
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals or not key:
            raise LfdError(f"--set takes key=value, not {override!r}.")
        data = _with(data, key.split("."), _value(text, f"--set {key}"), key)
    return data


def _value(text: str, name: str) -> Any:
    """YAML, but for a bare word or path, which may hold symbols that YAML would act on."""
    is_yaml = text.startswith(tuple("[{'\"")) or not set(text) & set("*&!#:@%`|>")
    return _typed(parse_yaml(text, name) if is_yaml else text)


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return Typed(value) if isinstance(value, str) else value


def _with(data: Any, keys: list[str], value: Any, name: str) -> Any:
    """A copy with one value replaced; what an alias shares with another place stays as it was."""
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if isinstance(data, list) and key in map(str, range(len(data))):
        return [_with(x, rest, value, name) if str(n) == key else x for n, x in enumerate(data)]
    if not isinstance(data, dict | None) or len(keys) > 32:
        raise LfdError(f"--set {name}: there is no {key!r} in {data!r:.60}. Set it as a whole.")
    data = data or {}
    return {**data, key: _with(data.get(key), rest, value, name)}
