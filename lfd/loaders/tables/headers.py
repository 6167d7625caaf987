"""How our own CSV files spell the names of channels and of their derivatives."""

import re

from lfd.loaders import column_names

DERIVATIVES = ("velocity({})", "acceleration({})")
_PLAIN = re.compile(r"(?!velocity\(|acceleration\(|field\.)[^\W\d]([\w ()\[\]/.:-]*[\w)\]])?")
_RENAMED = re.compile(r"t[xyz]|.*[./][xyzw]", re.IGNORECASE)


def heading(name: str) -> str:
    """A leading apostrophe marks text that a spreadsheet, or a load, would take for more."""
    plain = _PLAIN.fullmatch(name) and not _RENAMED.fullmatch(name)
    return name if plain and not column_names.is_bookkeeping(name) else f"'{name}"


def literal(cell: str) -> str | None:
    """The name behind a heading that is marked as plain text."""
    return cell[1:] if len(cell) > 1 and cell.startswith("'") else None
