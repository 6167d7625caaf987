"""Initialisations of EM. Rows come as standardised columns, (n_dims, n_rows)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lfd.arrays import Array, Indices
from lfd.stats.em import Components

Start: TypeAlias = Callable[[Array, int, np.random.Generator], Indices]

_LLOYD_STEPS = 5


def time_slices(columns: Array, n_components: int, _: np.random.Generator) -> Indices:
    """Slices along column 0 with equally many rows."""
    time = columns[0]
    edges = np.sort(time)[np.arange(1, n_components) * len(time) // n_components]
    labels: Indices = np.searchsorted(edges, time, side="right")
    return labels


def kmeans(columns: Array, n_components: int, rng: np.random.Generator) -> Indices:
    """Greedy k-means++ seeding, then a few of Lloyd's steps."""
    centers = _seeds(columns, n_components, rng)
    labels = _nearest(columns, centers)
    for _ in range(_LLOYD_STEPS):
        sizes = np.bincount(labels)
        members = (labels == np.flatnonzero(sizes)[:, None]).astype(float)
        before, labels = labels, _nearest(columns, members @ columns.T / sizes[sizes > 0, None])
        if (labels == before).all():
            break
    return labels


def _seeds(columns: Array, n_components: int, rng: np.random.Generator) -> Array:
    """Rows drawn in proportion to their squared distance from the seeds before them."""
    norms = np.einsum("dn,dn->n", columns, columns)
    chosen = [rng.integers(len(norms))]
    squares = norms + norms[chosen] - 2 * columns[:, chosen[0]] @ columns
    for draws in rng.random((n_components - 1, 2 + int(np.log(n_components)))):
        cumulative = np.cumsum(squares)
        trials = np.searchsorted(cumulative[:-1], draws * cumulative[-1])
        after = (-2 * columns[:, trials].T) @ columns + norms + norms[trials, None]
        np.minimum(after, squares, out=after)
        best = after.sum(axis=1).argmin()
        chosen.append(trials[best])
        squares = after[best]
    return columns[:, chosen].T


def _nearest(columns: Array, centers: Array) -> Indices:
    closeness = columns.T @ centers.T
    closeness -= np.square(centers).sum(axis=1) / 2
    labels: Indices = closeness.argmax(axis=1)
    return labels


def random_responsibilities(columns: Array, n_components: int, rng: np.random.Generator) -> Indices:
    """Random labels, from log odds that are linear in a random direction for each component.

    With even odds every component would be the same Gaussian, a saddle on which EM stalls.
    """
    directions = rng.standard_normal((len(columns), n_components))
    log_odds = 2 * columns.T @ (directions / np.linalg.norm(directions, axis=0))
    labels: Indices = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)
    labels[rng.choice(len(labels), n_components, replace=False)] = np.arange(n_components)
    return labels


STARTS: dict[str, Start] = {
    "auto": kmeans,
    "time": time_slices,
    "kmeans++": kmeans,
    "random": random_responsibilities,
}


def subsample(columns: Array, size: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """An importance sample of the rows, and its weights.

    Outlying rows are drawn more often and count less, so that a small, far cluster is not missed.
    """
    norms = np.einsum("dn,dn->n", columns, columns)
    odds = norms + 2 * len(columns)
    cumulative = np.cumsum(odds)
    chosen = np.searchsorted(
        cumulative[:-1], (np.arange(size) + rng.random(size)) * cumulative[-1] / size
    )
    weights = 1 / odds[chosen]
    return chosen, weights / weights.mean()


def merge_components(components: Components, n_components: int) -> Components:
    """Fewer components, by joining the pairs whose union loses the least likelihood."""
    weights, means = components.weights.copy(), components.means.copy()
    matrices = components.covariances.copy()
    while (surplus := len(weights) - n_components) > 0:
        first, second = np.triu_indices(len(weights), 1)
        total = weights[first] + weights[second]
        share = (weights[second] / total)[:, None, None]
        gap = (means[second] - means[first])[:, None]
        union = (1 - share) * (matrices[first] + share * gap * gap.swapaxes(1, 2))
        union += share * matrices[second]
        entropy = weights * np.linalg.slogdet(matrices)[1]
        loss = total * np.linalg.slogdet(union)[1] - entropy[first] - entropy[second]
        pairs = _disjoint(first, second, loss, (surplus + 1) // 2)
        weights[first[pairs]], matrices[first[pairs]] = total[pairs], union[pairs]
        means[first[pairs]] += (share * gap)[pairs, 0]
        weights, means, matrices = (
            np.delete(values, second[pairs], axis=0) for values in (weights, means, matrices)
        )
    return Components.floored(weights, means, matrices)


def _disjoint(first: Indices, second: Indices, loss: Array, most: int) -> list[int]:
    """The cheapest pairs that share no component, from among the ``2 * most - 1`` cheapest."""
    pairs: list[int] = []
    taken: set[int] = set()
    for pair in np.argsort(loss)[: 2 * most - 1].tolist():
        members = {first[pair], second[pair]}
        if len(pairs) < most and taken.isdisjoint(members):
            pairs.append(pair)
            taken |= members
    return pairs
