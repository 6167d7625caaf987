"""Classification of whole or partial motions, with rejection of unknown ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from lfd.arrays import Array, Indices, read_only
from lfd.errors import LfdError, listed, located
from lfd.files import (
    MAX_BYTES,
    PathLike,
    read_array,
    read_hdf5,
    read_metadata,
    require,
    write_arrays,
    write_hdf5,
    write_metadata,
)
from lfd.motion import Demonstrations, Demos, Layout, Trajectory, unwrap
from lfd.preprocessing.outliers import remove_glitches
from lfd.primitives.primitive import one_motion
from lfd.recognition.features import ARC, embed, fit_gains, sample_path
from lfd.recognition.prefix_classifier import N_PREFIXES, PrefixClassifier, n_terms, prefix_features
from lfd.stats.threads import one_thread

Label: TypeAlias = str | int

_VERSION = 1


class Recognition(NamedTuple):
    """The result of classifying a motion.

    Attributes:
        label: ``None`` if it is like no class.
        probabilities: By label, supposing that it is one of the classes.
        distance: To the most probable class, in units of the farthest that is accepted.
    """

    label: Label | None
    probabilities: dict[Label, float]
    distance: float


@dataclass(frozen=True, eq=False, repr=False)
class Recognizer:
    """Tells motions apart by their paths, whatever their speed and pauses. Make one with ``fit``.

    Args:
        gain: For each embedded column, the factor to the unit of ``shapes``.
        shapes: The demos' paths and log slowness, shape (n_demos, n_points, n_columns + 1).
        members: Each demo's place in ``labels``.
    """

    labels: tuple[Label, ...]
    layout: Layout
    gain: Array
    shapes: Array
    members: Indices

    def __post_init__(self) -> None:
        n_features = len(self.gain) * n_terms(len(self.gain))
        if 24 * N_PREFIXES * len(self.labels) * n_features**2 > MAX_BYTES:
            raise LfdError(
                f"{len(self.labels)} classes of {len(self.channels)} channels would need more than "
                "2 GiB, the limit. Select the channels that tell the classes apart."
            )
        for array in (self.gain, self.shapes, self.members):
            read_only(array)

    @classmethod
    @one_thread
    def fit(cls, classes: Mapping[Label, Demos]) -> Recognizer:
        """Learn from ``{label: demos}``. All demos have the same channels."""
        if not isinstance(classes, Mapping) or not classes:
            raise LfdError(f"Recognizer.fit takes {{label: demos, ...}}, not {classes!r:.60}.")
        labels = tuple(key.item() if isinstance(key, np.generic) else key for key in classes)
        groups = [_group(*each) for each in zip(labels, classes.values(), strict=True)]
        members = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        demos, layout, *_ = remove_glitches(Demonstrations(chain(*groups)))
        gain = fit_gains(demos, members, layout)
        shapes = np.stack([sample_path(demo, layout, gain) for demo in demos])
        return cls(labels, layout, gain, shapes, members)

    @property
    def channels(self) -> tuple[str, ...]:
        """What a motion must have to be classified; its other channels are ignored."""
        return self.layout.names

    @one_thread
    def classify(self, trajectory: Trajectory, *, partial: bool = False) -> Recognition:
        """The class of a motion.

        Args:
            partial: The motion may be only a beginning, of any length.
        """
        motion = one_motion(trajectory, "classify").select(self.channels)
        found = self._classify(motion, partial)
        # A glitch that matters lengthens the path beyond recognition.
        if found.label is None:
            (sound,) = remove_glitches(Demonstrations(motion.with_kinds(self.layout.kinds))).demos
            found = self._classify(sound, partial) if len(sound) < len(motion) else found
        return found

    def _classify(self, motion: Trajectory, partial: bool) -> Recognition:
        (motion,) = unwrap(motion, self.layout)
        seen = prefix_features(sample_path(motion, self.layout, self.gain)[None])
        classifiers = self._classifiers if partial else self._classifiers[-1:]
        scores = np.array(
            [
                classifier.log_densities(seen) + partial * classifier.log_prior
                for classifier in classifiers
            ]
        )
        probabilities = np.exp(scores - scores.max()).sum(axis=0)
        probabilities /= probabilities.sum()
        best = int(probabilities.argmax())
        classifier = classifiers[scores[:, best].argmax()]
        distance = float(np.sqrt(classifier.distances(seen)[best] / classifier.rejection_threshold))
        by_label = dict(zip(self.labels, probabilities.tolist(), strict=True))
        return Recognition(self.labels[best] if distance <= 1 else None, by_label, distance)

    def save(self, path: PathLike) -> None:
        """Write an HDF5 file, atomically."""
        with write_hdf5(path, "recognizer", _VERSION) as file:
            write_metadata(file, {"labels": self.labels, "layout": self.layout.to_dict()})
            write_arrays(file, {"gain": self.gain, "shapes": self.shapes, "members": self.members})

    @classmethod
    def load(cls, path: PathLike) -> Recognizer:
        """Read what ``save`` wrote."""
        with read_hdf5(path, "recognizer", _VERSION) as file:
            metadata = read_metadata(file)
            labels, layout = tuple(metadata["labels"]), Layout.from_dict(metadata["layout"])
            n_columns = embed(np.ones((1, len(layout.names))), layout).shape[1]
            gain = read_array(file, "gain", (n_columns,))
            members = read_array(file, "members", (None,))
            shapes = read_array(file, "shapes", (len(members), len(ARC), n_columns + 1))
            named = set(members.tolist()) == set(range(len(set(labels))))
            require(file, labels, named, (np.diff(members) >= 0).all())
            return cls(labels, layout, gain, shapes, members.astype(np.intp))

    def __repr__(self) -> str:
        return f"Recognizer({listed(self.labels)}; on {listed(self.channels)})"

    @cached_property
    def _classifiers(self) -> list[PrefixClassifier]:
        """One for each prefix length, the whole motion last. Each is fitted on first use."""
        shares = np.linspace(0.5 / N_PREFIXES, 1.0, N_PREFIXES).tolist()
        return [PrefixClassifier(self.shapes, self.members, share) for share in shares]


def _group(label: object, demos: Demos) -> Demonstrations:
    if not isinstance(label, str | int):
        raise LfdError(f"A label is a name or a whole number, not {label!r:.60}.")
    with located(f"Class {label!r}"):
        return Demonstrations(demos)
