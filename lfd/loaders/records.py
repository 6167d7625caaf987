"""Lists and dicts, as JSON and YAML give them, turned into a tree of arrays."""

from typing import Any

import numpy as np

from lfd.errors import LfdError
from lfd.loaders import column_names
from lfd.loaders.ros_messages import tabulate_joints
from lfd.loaders.signals import MATRICES, Signal, check_depth, check_size, unreadable


def build_tree(node: Any, source: str, depth: int = 0) -> Any:
    """Lists of numbers become arrays, and a list of records becomes one array a field."""
    check_depth(source, depth)
    if isinstance(node, dict):
        if len(node) > 1 and all(key.isdecimal() for key in node):  # as pandas writes columns
            node = [node[key] for key in sorted(node, key=column_names.natural_order)]
        else:
            return {key: build_tree(child, source, depth + 1) for key, child in node.items()}
    if not isinstance(node, list) or not node:
        return node
    first = node[0]
    if isinstance(first, dict) and not _holds(node, dict):
        index = next(index for index, entry in enumerate(node) if not isinstance(entry, dict))
        return unreadable(LfdError(f"{source}: entry {index} is not a record. Delete it."))
    if isinstance(first, dict) and not _are_demos(node):
        return _fields(node, source)
    if isinstance(first, dict) or _holds(first, dict) or (_holds(first, list) and _is_long(first)):
        return [build_tree(member, source, depth + 1) for member in node]
    if len(node) > 1 and _holds(first, str) and not _holds(node[1], str):
        return {"columns": _array(first, source), "data": _array(node[1:], source)}
    return _array(node, source)


def _holds(node: Any, kind: type) -> bool:
    return isinstance(node, list) and bool(node) and all(isinstance(item, kind) for item in node)


def _is_long(matrix: list[Any]) -> bool:
    """Whether a list of lists is a demo, and not the rotation or transform of one sample."""
    return (len(matrix), len(matrix[0])) not in MATRICES


def _leaves(record: Any, prefix: str = "") -> dict[str, Any]:
    """A record's values by path. A list of records within it is numbered."""
    leaves: dict[str, Any] = {}
    for key, child in record.items() if isinstance(record, dict) else enumerate(record):
        kind = type(child)
        if kind is dict or (kind is list and child and type(child[0]) is dict):
            leaves |= _leaves(child, f"{prefix}{key}/")
        elif child is not None and (kind is not list or child):
            leaves[f"{prefix}{key}"] = child
    return leaves


def _are_demos(records: list[Any]) -> bool:
    """Whether each record holds a series of its own, and so is a demo and not a sample."""
    leaves = _leaves(records[len(records) // 2])
    clocks = {path: v for path, v in leaves.items() if column_names.is_clock(path)}
    if any(isinstance(stamps, list) and len(stamps) > 2 for stamps in clocks.values()):
        return True
    indices = [int(part) for path in leaves for part in path.split("/") if part.isdecimal()]
    lengths = [len(value) for value in leaves.values() if isinstance(value, list)]
    longest = max([*lengths, max(indices, default=-1) + 1])
    if any(not any(map(str.isdecimal, path.split("/"))) for path in clocks):
        return longest > max(len(records), 64 if len(clocks) < 5 else 0)
    matrices = any(_holds(value, list) and _is_long(value) for value in leaves.values())
    nested = (matrices or bool(indices)) and (longest > len(records) or len(clocks) > 2)
    return nested or longest > max(len(records), 16)


def _fields(records: list[Any], source: str) -> dict[str, Any]:
    rows = list(map(_leaves, records))
    tree = {}
    if len(rows) > 1 and rows[0].keys().isdisjoint(rows[1]):  # a first line of settings
        tree = build_tree(rows.pop(0), source)
    paths = dict.fromkeys(path for row in rows for path in row)
    check_size(source, len(rows), 16, len(paths) - 100)  # fields that differ from row to row
    columns = {path: [row.get(path) for row in rows] for path in paths}
    for path, column in columns.items():
        parent, slash, leaf = path.rpartition("/")
        labels: Any = columns.get(f"{parent}{slash}name", [None])
        if leaf == "position" and all(_holds(names, str) for names in labels):
            tree[path] = tabulate_joints(labels, [row or () for row in column], source)
        else:
            values = _array(column, f"{source}: {path}")
            tree[path] = values if values.dtype == object else Signal(values, time_axis=0)
    return tree


def _array(cells: list[Any], source: str) -> Any:
    """A regular array of numbers, NaN for null; of objects where some cells are text."""
    model = next((cell for cell in cells if cell is not None), None)
    if isinstance(model, list):
        check_size(source, len(cells), len(model))
        cells = [[None] * len(model) if cell is None else cell for cell in cells]
        for index, cell in enumerate(cells):
            if not isinstance(cell, list) or len(cell) != len(model):
                problem = f"{source}: entry {index} is not a list of {len(model)} like the first"
                return unreadable(LfdError(f"{problem}: {cell!r:.60}. Correct or delete it."))
    objects = np.array(cells, dtype=object)
    types = set(map(type, objects.flat))
    if list in types or dict in types:
        return unreadable(LfdError(f"{source} holds lists of uneven shape. Make them regular."))
    if types == {int} and max(map(abs, objects.flat)) < 2**63:
        return objects.astype(np.int64)
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        return objects
