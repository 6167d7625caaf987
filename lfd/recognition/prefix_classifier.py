"""Gaussian discriminant analysis of path prefixes, on Legendre coefficients."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion.resampling import linear
from lfd.recognition.features import ARC
from lfd.stats import GaussianDiscriminant
from lfd.stats.algebra import Densities

N_PREFIXES = 20

# In units of a column's spread:
_FLOOR = 0.02  # no motion is expected to be repeated more closely
_OFFSET = 0.15  # a shift of the whole motion that is never surprising
_GUESS = 0.25  # how far motions differ, before any class has a second demo

_FOLDS = 5
_LEAST_TYPICAL = 2.0  # the least squared distance taken for a typical held-out demo
_STRICTEST, _LAXEST = 5.0, 16.0  # squared distances, against that of a typical held-out demo


class Features(NamedTuple):
    """Legendre coefficients, one row a motion. The speed profile's omit the mean speed."""

    path: Array
    speed: Array


@dataclass(frozen=True, eq=False)
class PrefixClassifier:
    """Gaussians for each class over the features of its demos, cut at ``share`` of their length.

    Args:
        shapes: Shape (n_demos, len(ARC), n_columns + 1).
        members: The class of each demo, counted from 0 and in rising order.
    """

    shapes: Array
    members: Indices
    share: float

    def log_densities(self, seen: Features) -> Array:
        """Student t log-densities of one motion in each class, up to a constant.

        The speed profile has the heavier tails, so it only decides between paths that are alike.
        """
        return _student(self._paths, seen.path, 10.0) + _student(self._speeds, seen.speed, 4.0)

    def distances(self, seen: Features) -> Array:
        """The squared Mahalanobis distance of one motion's path to each class."""
        distances: Array = _distances(self._paths, seen.path)[0]
        return distances

    @cached_property
    def log_prior(self) -> Array:
        """For each class, the log prior of a prefix ending here: the share of time spent here."""
        time = np.exp(self.shapes[..., -1])
        here = time[:, np.abs(ARC - self.share) < 0.5 / N_PREFIXES].mean(axis=1) / time.mean(axis=1)
        log_prior: Array = np.log(np.bincount(self.members, here) / np.bincount(self.members))
        return log_prior

    @cached_property
    def rejection_threshold(self) -> float:
        """The squared distance beyond which a motion belongs to no class.

        It lies between where held-out demos fall from their own class and from the nearest other,
        which is where a motion of an unknown class would fall.
        """
        sizes = np.bincount(self.members)
        # The demos stand class by class, so a fold takes few from each.
        fold = np.where(sizes[self.members] > 1, np.arange(len(self.members)) % _FOLDS, -1)
        own, others = [], []
        for held in (fold == index for index in set(fold.tolist()) - {-1}):
            rest = PrefixClassifier(self.shapes[~held], self.members[~held], self.share)
            distances = _distances(rest._paths, prefix_features(self.shapes[held], self.share).path)
            mine = self.members[held, None] == np.arange(len(sizes))
            own += distances[mine].tolist()
            others += np.where(mine, 1e30, distances).min(axis=1).tolist()
        if not own:
            return _LAXEST * _LEAST_TYPICAL
        typical = max(float(np.median(own)), _LEAST_TYPICAL)
        between = np.sqrt(np.quantile(own, 0.95) * np.quantile(others, 0.2))
        return float(np.clip(between, _STRICTEST * typical, _LAXEST * typical))

    @cached_property
    def _examples(self) -> tuple[Features, Indices]:
        """Features and labels of each demo, cut early and late to cover nearby prefixes."""
        cuts = np.minimum(self.share + np.array([-1, 1]) / (3 * N_PREFIXES), 1.0)
        parts = zip(*(prefix_features(self.shapes, cut) for cut in cuts), strict=True)
        return Features(*map(np.vstack, parts)), np.tile(self.members, len(cuts))

    @cached_property
    def _paths(self) -> Densities:
        """Per-class covariances, regularised by the pooled one where a class has few demos."""
        (x, _), labels = self._examples
        own = GaussianDiscriminant.fit(x, labels, covariance="per_class")
        shared = GaussianDiscriminant.fit(x, labels, shrinkage=0.2).covariances[0]
        sizes = np.bincount(self.members)
        order = np.arange(x.shape[1]) // (self.shapes.shape[2] - 1)
        guess = _GUESS / (1 + order) / (1 + (sizes - 1).sum())
        floor = np.diag(_FLOOR**2 + guess**2 + (order == 0) * _OFFSET**2)
        return Densities(own.means, own.covariances + shared / sizes[:, None, None] ** 1.5 + floor)

    @cached_property
    def _speeds(self) -> Densities:
        (_, x), labels = self._examples
        model = GaussianDiscriminant.fit(x, labels, shrinkage=0.5)
        return Densities(model.means, model.covariances + 0.03**2 * np.eye(x.shape[1]))


def n_terms(n_columns: int) -> int:
    """The Legendre terms for each column of a path: fewer where there are many columns."""
    return int(np.clip(120 // n_columns, 3, 6))


def prefix_features(shapes: Array, share: float = 1.0) -> Features:
    """The features of the first ``share`` of each path's length."""
    terms = _projection(share) @ shapes
    path = terms[:, : n_terms(shapes.shape[2] - 1), :-1]
    return Features(path.reshape(len(shapes), -1), terms[:, 1:5, -1])


@lru_cache(maxsize=4 * N_PREFIXES)
def _projection(share: float) -> Array:
    design = np.polynomial.legendre.legvander(2 * ARC - 1, 5) * np.sqrt(2 * np.arange(6) + 1)
    projection: Array = np.linalg.pinv(design) @ linear(ARC, np.eye(len(ARC)), share * ARC)
    return projection


def _distances(densities: Densities, x: Array) -> Array:
    """Shape (n_rows, n_classes)."""
    distances: Array = 2 * (densities.log_peak - densities(x)).T
    return distances


def _student(densities: Densities, x: Array, freedom: float) -> Array:
    fall = (freedom + x.shape[1]) / 2 * np.log1p(_distances(densities, x)[0] / freedom)
    density: Array = densities.log_peak[:, 0] - fall
    return density
