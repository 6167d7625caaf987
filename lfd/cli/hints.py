"""How a message's options are spelled on the command line, and in a config."""

import re
import shlex
from collections.abc import Mapping

from lfd.errors import HintedMessage, Option

_PLAIN = re.compile(r"[^\W\d][\w./-]*")  # text that needs no quotes, in a shell or in YAML


def as_options(message: object) -> str:
    """A message for the user of a command."""
    return message.spell(_option) if isinstance(message, HintedMessage) else str(message)


def as_keys(message: object) -> str:
    """A message for the author of a config."""
    return message.spell(_key) if isinstance(message, HintedMessage) else str(message)


def _option(hint: Option) -> str:
    flag = f"lfd {hint.command} " * bool(hint.command) + "--" + hint.name.replace("_", "-")
    value = hint.value
    if isinstance(value, bool):
        return flag if value else flag.replace("--", "--no-")
    if value is None:
        return flag
    if isinstance(value, list | tuple):
        return f"{flag} {shlex.quote(','.join(map(str, value)))}"
    if not isinstance(value, Mapping):
        return f"{flag} {shlex.quote(value if isinstance(value, str) else _yaml(value))}"
    pairs = {key: _yaml(item) for key, item in value.items()}
    if all(re.fullmatch(r"[\w./-]+", word) for pair in pairs.items() for word in pair):
        return f"{flag} {','.join(map('='.join, pairs.items()))}"
    text = _yaml(value)
    return f"{flag} {shlex.quote(text)}" if re.search(r'["$`\\!]', text) else f'{flag} "{text}"'


def _key(hint: Option) -> str:
    return f"the key {hint.name}" if hint.value is None else f"{hint.name}: {_yaml(hint.value)}"


def _yaml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str):
        is_plain = _PLAIN.fullmatch(value) and value.lower() not in ("true", "false", "null")
        return value if is_plain else "'" + value.replace("'", "''") + "'"
    return "VALUE" if value is ... else str(value).lower().removesuffix(".0")
