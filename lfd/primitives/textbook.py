"""What the textbook forms of the backends share.

Each takes its mean and spread from its paper. Only ProMP also has a correlation across time there;
in the others, a Matérn 5/2 process over phase with unit variance stands in for it.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from lfd.arrays import Array, read_only
from lfd.errors import LfdError, Option
from lfd.model.tangent_space import TangentSpace
from lfd.motion.spline import Basis
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.examples import Examples
from lfd.stats.kernels import matern52

RIDGE = 1e-8
"""A variance, in squared ranges, that lets a via-point be met where all demos agree."""

_CORRELATION_LENGTH = 0.25  # of phase
_INDUCING = np.linspace(0.0, 1.0, 33)  # the phases that carry the stand-in process
_MOST_SPANS = 768


def refuse_options(options: VariationOptions, *names: str) -> None:
    """Refuse options that only the default form has, rather than ignore them."""
    for name in ("timing_share", "shrinkage", "spread_scale", *names):
        if options.textbook and getattr(options, name) != getattr(type(options), name):
            raise LfdError(
                "The method's textbook form has no ",
                Option(name),
                ". Leave out that or ",
                Option("textbook", True),
                ".",
            )


def default_size(examples: Examples) -> int:
    """Basis functions: 20 on the coarsest spline, and more for a motion with more detail."""
    return min(max(round(examples.space.basis.n_spans / 2.4), 20), 200)


def refine_space(space: TangentSpace, widest: float) -> TangentSpace:
    """The space with its spans cut until none is wider than this, to hold a finer curve."""
    basis = space.basis
    parts = np.ceil(basis.widths / max(widest, 1 / _MOST_SPANS) - 1e-9).astype(np.intp)
    if parts.max() == 1:
        return space
    index = np.append(0, np.cumsum(parts))
    fine = _shared(Basis(np.interp(np.arange(index[-1] + 1), index, basis.breaks)))
    references = tuple(
        each._replace(coefficients=fine.project(basis.evaluate(each.coefficients, fine.grid)))
        for each in space.references
    )
    return replace(space, basis=fine, references=references)


@lru_cache(maxsize=4)
def _shared(basis: Basis) -> Basis:
    """An equal basis from an earlier fit, whose operators are worked out already."""
    return basis


def stand_in(basis: Basis, options: VariationOptions) -> tuple[Array, Mapping[str, Any]]:
    """A root of the stand-in correlation on the grid, (n_steps, rank), and its choice of length."""
    length = options.correlation_length or _CORRELATION_LENGTH
    return _correlation_root(basis, length), {"correlation_length": length}


@lru_cache(maxsize=4)
def _correlation_root(basis: Basis, length: float) -> Array:
    """Nyström's approximation, scaled to a variance of exactly one."""

    def with_inducing(phase: Array) -> Array:
        return matern52(np.square((_INDUCING[:, None] - phase) / length))

    lower = np.linalg.cholesky(with_inducing(_INDUCING) + 1e-10 * np.eye(len(_INDUCING)))
    root = np.linalg.solve(lower, with_inducing(basis.grid)).T
    return read_only(root / np.linalg.norm(root, axis=1, keepdims=True))


def widen(examples: Examples, values: Array, fill: Array | float = 0.0) -> Array:
    """From (n_active, ...) to (n_coordinates, ...), with ``fill`` for the constant ones."""
    wide = np.full((len(examples.scale), *values.shape[1:]), fill)
    wide[examples.active] = values
    return wide
