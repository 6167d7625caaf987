"""What every section of a config shares: strict keys, value types, and errors that name a place."""

import glob
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from os.path import expanduser, lexists, normpath, realpath
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from lfd.errors import LfdError, unknown
from lfd.safe_yaml import Keys

MAX_PROBLEMS = 5
LARGEST = 1e20


class Typed(str):
    """Text from the command line: as a path, it is relative to the working directory."""


class SectionError(ValueError):
    """A fault that lies under one key of the section being checked."""

    def __init__(self, error: object, *keys: str) -> None:
        super().__init__(str(error).encode(errors="backslashreplace").decode())
        self.keys = keys


@contextmanager
def under(*keys: str) -> Iterator[None]:
    """Report the library's errors as faults of the config, under these keys."""
    try:
        yield
    except LfdError as error:
        raise SectionError(error, *keys) from error


class Section(BaseModel):
    """A mapping in a config. A key with no value counts as left out."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def checked(cls, data: object, place: Callable[[Keys], str], folder: Path = Path()) -> Self:
        """The section for plain data.

        Args:
            place: Words for where the value at some keys came from.
            folder: What relative paths start from.
        """
        try:
            return cls.model_validate(data, context=folder)
        except ValidationError as error:
            lines = [_describe(problem, place) for problem in error.errors()[:MAX_PROBLEMS]]
            raise LfdError("\n".join(lines)) from error

    @classmethod
    def expand(cls, data: Any) -> Any:
        """The mapping that a shorthand stands for."""
        return data

    @classmethod
    def parts(cls) -> dict[str, type["Section"]]:
        """The keys that always hold a section."""
        kinds = {key: field.annotation for key, field in cls.model_fields.items()}
        return {k: v for k, v in kinds.items() if isinstance(v, type) and issubclass(v, Section)}

    def check(self) -> object:
        """Raise an ``LfdError`` for values that do not fit together."""
        return None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        data = cls.expand({} if data is None else data)
        if not isinstance(data, dict):
            raise SectionError(
                f"Expected the keys {', '.join(cls.model_fields)}, not {data!r:.60}."
            )
        for key in data:
            if key not in cls.model_fields and cls.model_config["extra"] == "forbid":
                homes = [home for home, part in cls.parts().items() if key in part.model_fields]
                hint = f" It belongs under {homes[0]}, as {homes[0]}.{key}." if homes else ""
                raise SectionError(f"{unknown('key', key, cls.model_fields)}{hint}", key)
        return {key: value for key, value in data.items() if value is not None}

    @field_validator("*", mode="wrap")
    @classmethod
    def _accept_quoted_numbers(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        """Editors and templates put numbers in quotes. Where text will not do, they are numbers."""
        try:
            return validate(value)
        except ValidationError:
            if (bare := unquote(value)) == value:
                raise
            with suppress(ValidationError):
                return validate(bare)
            raise

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        with under():
            self.check()
        return self


def unquote(value: Any) -> Any:
    """Plain data with each text that spells a number as that number."""
    if isinstance(value, dict):
        return {key: unquote(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unquote(item) for item in value]
    if isinstance(value, str) and re.fullmatch(
        r"[-+]?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d+)?", value
    ):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return value


def dotted(keys: Keys) -> str:
    """A place in a config, as ``--set`` spells it."""
    return ".".join(map(str, keys))


def _describe(problem: Any, place: Callable[[Keys], str]) -> str:
    cause = problem.get("ctx", {}).get("error")
    keys = [*problem["loc"], *getattr(cause, "keys", ())]
    if problem["type"] == "missing":
        return f"{place(keys[:-1])}: The key {keys[-1]!r} is missing."
    if problem["type"] == "dict_type":
        cause = f"Expected entries by name, as in NAME: ..., not {problem['input']!r:.60}."
    message = cause or f"{problem['msg']}, not {problem['input']!r:.60}."
    return f"{place(keys)}: {message}"


def _values(value: Any) -> Any:
    several = list(value.values()) if isinstance(value, dict) else _as_list(value)
    if not several or not all(type(number) in (int, float) for number in several):
        raise SectionError(
            "Expected numbers with a decimal point, as a list for all channels or as "
            f"{{name: number}} for some, not {value!r:.60}."
        )
    if any(LARGEST < abs(number) < math.inf for number in several):
        raise SectionError(f"{value!r:.60} is beyond {LARGEST:g}, which no motion reaches.")
    return value


def absolute(value: Any, info: ValidationInfo) -> str:
    """A path in a config, resolved against the config's folder."""
    if type(value) not in (str, Typed, int) or value == "" or "\0" in str(value):
        raise SectionError(f"Expected a path, not {value!r:.60}.")
    folder = Path() if isinstance(value, Typed) else info.context or Path()
    home, given = realpath(folder), expanduser(str(value))  # noqa: PTH111 (pathlib's can raise)
    if set(given) & set("*?[") and not lexists(Path(home, given)):
        home = glob.escape(home)
    return normpath(Path(home, given))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _renaming(value: Any) -> Any:
    value = _names(value)
    new = value.values() if isinstance(value, dict) else _as_list(value)
    if not all(isinstance(name, str) for name in new):
        raise SectionError(f"Expected a list of names, or {{old: new}}, not {value!r:.60}.")
    return value


OneOrMore = BeforeValidator(_as_list)
Values = Annotated[Any, BeforeValidator(_values)]
Positive = Annotated[float, Field(ge=1e-9, lt=LARGEST)]
FilePath = Annotated[str, BeforeValidator(absolute)]
Names = Annotated[list[str], BeforeValidator(_names)]
Renaming = Annotated[Any, BeforeValidator(_renaming)]
