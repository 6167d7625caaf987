"""Rank the backends on a set of demos, and choose one for ``method="auto"``."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

from lfd.errors import LfdError, LfdWarning, listed
from lfd.learning.evaluation import FOLDS, CrossValidation, Scores
from lfd.learning.pipeline import Preparation
from lfd.motion import Demos
from lfd.primitives import BACKENDS, DMP, GMR, GP, ProMP, backend

_CLEAR_LEAD = 0.01  # of the error; a smaller one is luck, and may differ between machines
_BOTH, _TEXTBOOK = "both", " textbook"
# The default forms share their covariance, and without these all follow the demos' mean closely.
_TIE_BREAKING = ("n_basis", "textbook")
_TIED = {ProMP, GMR, GP, DMP}


def compare(demos: Demos, methods: Sequence[str] | None = None, **options: Any) -> list[Scores]:
    """The scores of several backends on the same folds, the best first.

    Args:
        methods: All backends by default.
        options: As for ``evaluate``. A backend's option goes only to the backends that have it.
            ``textbook="both"`` adds the textbook forms, under names such as "gmr textbook".
    """
    folds = options.pop("folds", FOLDS)
    both = options.get("textbook") == _BOTH and options.pop("textbook")
    preparation, options = Preparation.split(options)
    names = [methods] if isinstance(methods, str) else list(methods or BACKENDS)
    own = {name.lower(): options_for(name, options) for name in map(str, names)}
    if unused := [key for key in options if not any(key in each for each in own.values())]:
        raise LfdError(f"None of {listed(own)} has the option {listed(unused)}.")
    validation = CrossValidation(demos, preparation, folds)
    scores = [validation.score(name, each) for name, each in own.items()]
    for name, each in own.items() if both else ():
        with suppress(LfdError):  # it has no textbook form, or none with these options
            score = validation.score(name, {**each, "textbook": True})
            scores.append(score._replace(method=name + _TEXTBOOK))
    return rank(scores)


def arguments_for(scores: Scores, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of ``fit`` that give the model behind some scores of ``compare``."""
    method = scores.method.removesuffix(_TEXTBOOK)
    form = {"textbook": True} if method != scores.method else {}
    return {**options_for(method, options), "method": method, **form}


def select_backend(demos: Demos, preparation: Preparation, options: Mapping[str, Any]) -> str:
    """The backend that ranks first by cross-validation, among those that have all these options."""
    able = candidates(options)
    if len(able) == 1 or (
        _TIED.issuperset(map(backend, able)) and not any(map(options.get, _TIE_BREAKING))
    ):
        return able[0]
    with warnings.catch_warnings(action="ignore", category=LfdWarning):  # fit reports them
        validation = CrossValidation(demos, preparation)
        return rank(validation.score(name, options) for name in able)[0].method


def candidates(options: Mapping[str, Any]) -> list[str]:
    """The backends that have all these options."""
    able = [name for name in BACKENDS if len(options_for(name, options)) == len(options)]
    if not able:
        raise LfdError(f"No backend has all of the options {listed(options)}. Name a method.")
    return able


def rank(scores: Iterable[Scores]) -> list[Scores]:
    """By the sum of ``error`` and ``via_error``. Without a clear lead, the given order stays."""
    left, order = list(scores), []
    while left:
        errors = [(each.error or 0.0) + (each.via_error or 0.0) for each in left]
        bar = (1 + _CLEAR_LEAD) * min(errors) + 1e-9
        order.append(left.pop(next(i for i, error in enumerate(errors) if error <= bar)))
    return order


def options_for(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options less those that only other backends have."""
    every = {field.name for each in BACKENDS.values() for field in fields(each.Options)}
    foreign = every - {field.name for field in fields(backend(method).Options)}
    return {key: value for key, value in options.items() if key not in foreign}
