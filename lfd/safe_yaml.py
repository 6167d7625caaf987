"""YAML as people mean it, within bounds.

Unlike PyYAML's defaults, ``1e-3`` is a number, ``010`` is ten, ``1:30`` and ``2024-05-01`` are
text, every key is text, and a repeated key is an error.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import yaml

from lfd.errors import LfdError
from lfd.files import PathLike, as_path

MAX_BYTES = 1024**2
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""The most values in a document, counting every use of an alias."""

Tags: TypeAlias = Mapping[str, Callable[[Any], Any]]
Keys: TypeAlias = Sequence[str | int]

_CORE = "tag:yaml.org,2002:"
_NUMBERS = {
    "int": r"[-+]?[0-9]+$",
    "float": r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF|nan|NaN|NAN))$",
}


def read_yaml(path: PathLike, *, max_bytes: int = MAX_BYTES, tags: Tags | None = None) -> Any:
    """The plain data in a file; ``None`` if it is empty.

    Args:
        tags: What to do with tagged scalars, e.g. ``{"!degrees": math.radians}``. A function gets
            the value that the scalar would have without its tag.
    """
    return parse_yaml(_read(path, max_bytes), str(path), tags=tags)


def parse_yaml(text: str | bytes, name: str, *, tags: Tags | None = None) -> Any:
    """The plain data in a text that errors call ``name``."""
    try:
        _check_structure(text)
        return _Loader(text, tags or {}).get_single_data()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "cannot start any token" in problem:
            problem += ". Indent with spaces, not tabs, and quote text that starts with a symbol"
        if "\xa0" in (text if isinstance(text, str) else text.decode(errors="ignore")):
            problem += ". It holds no-break spaces, as from a web page; type them anew"
        raise LfdError(f"{name}{line}: {problem}.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        reason = str(error).splitlines()[0]
        raise LfdError(f"{name} is not YAML text ({reason}). Save it as UTF-8.") from error


def line_of(path: PathLike, keys: Keys) -> int:
    """The line of ``data[keys[0]][keys[1]]...``, or of its nearest parent, in a readable file."""
    text = _read(path, MAX_BYTES)
    _check_structure(text)
    node, line = _Loader(text, {}).get_single_node(), 0
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            children = {name.value: (name, value) for name, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            children = {index: (item, item) for index, item in enumerate(node.value)}
        else:
            break
        if key in children:
            line, node = children[key][0].start_mark.line, children[key][1]
    return line + 1


def dump_yaml(data: object) -> str:
    """Text that ``parse_yaml`` reads back as ``data``."""
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML's own class attribute)
        first: [pair for pair in pairs if pair[0].endswith((":bool", ":null", ":merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, text: str | bytes, tags: Tags) -> None:
        super().__init__(text)
        self.tags = tags

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            if node.tag in self.tags:
                plain = self.resolve(yaml.ScalarNode, node.value, (True, False))
                return self.tags[node.tag](
                    self.construct_object(yaml.ScalarNode(plain, node.value))
                )
            if node.tag == _CORE + "int":
                return int(node.value)
            return super().construct_object(node, deep)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise _fault(node, f"cannot read {node.value!r:.40} as {node.tag}") from error

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        for key, _ in node.value:
            if key.tag != _CORE + "merge":
                key.tag = _CORE + "str"
        super().flatten_mapping(node)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_multi_representer(str, lambda dumper, text: dumper.represent_str(str(text)))
for _class in (_Loader, _Dumper):
    for _kind, _pattern in _NUMBERS.items():
        _class.add_implicit_resolver(_CORE + _kind, re.compile(_pattern), list("-+.0123456789"))


def _read(path: PathLike, max_bytes: int) -> bytes:
    try:
        with as_path(path).open("rb") as file:
            text = file.read(max_bytes + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise LfdError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    if len(text) > max_bytes:
        raise LfdError(f"{path} is larger than the {max_bytes:,} bytes that a YAML file may be.")
    return text


def _check_structure(text: str | bytes) -> None:
    """Stream the events before any tree is built: deep nesting overflows the C stack there."""
    sizes: dict[str | None, tuple[int, int]] = {}  # of each finished anchor: values, depth
    parents = [_Open(None, 0)]
    total, most = 0, max(MAX_VALUES, len(text) // 4)
    for event in yaml.parse(text, _SafeLoader):
        values, depth = 1, 0
        if isinstance(event, yaml.CollectionEndEvent):
            closed = parents.pop()
            sizes[closed.anchor] = total - closed.start, closed.depth + 1
            parents[-1].depth = max(parents[-1].depth, closed.depth + 1)
        if not isinstance(event, yaml.NodeEvent):
            continue
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise _fault(event, f"*{event.anchor} names no finished anchor; quote a pattern")
            values, depth = sizes[event.anchor]
        parents[-1].add(event, depth)
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append(_Open(event.anchor, total, isinstance(event, yaml.MappingStartEvent)))
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100, 0
        total += values
        if total > most:
            raise _fault(event, f"more than {most:,} values, with aliases expanded")
        if len(parents) - 1 + depth > MAX_DEPTH:
            raise _fault(event, f"nested more than {MAX_DEPTH} levels deep")


class _Open:
    """A list or mapping whose end has not come yet."""

    def __init__(self, anchor: str | None, start: int, is_mapping: bool = False) -> None:
        self.anchor, self.start, self.is_mapping = anchor, start, is_mapping
        self.depth = self.n_children = 0
        self.lines: dict[str, int] = {}

    def add(self, event: Any, depth: int) -> None:
        self.depth = max(self.depth, depth)
        self.n_children += 1
        if self.is_mapping and self.n_children % 2:
            if not isinstance(event, yaml.ScalarEvent):
                raise _fault(event, "a key must be plain text")
            if event.value in self.lines:
                first = self.lines[event.value]
                raise _fault(event, f"duplicate key {event.value!r}, first on line {first}")
            self.lines[event.value] = event.start_mark.line + 1  # type: ignore[union-attr]


def _fault(place: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)
