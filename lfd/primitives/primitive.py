"""The interface that all backends share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array
from lfd.errors import LfdError, listed, unknown
from lfd.model.factor import Factor
from lfd.model.mode import Mode, Prediction
from lfd.model.tangent_space import TangentSpace
from lfd.motion import Demonstrations, Demos, Keypoint, Layout, Trajectory, find_layout, unwrap
from lfd.motion.resampling import resample
from lfd.motion.timing import TimeLaw
from lfd.primitives.covariance.estimation import VariationOptions, learn_covariance
from lfd.primitives.examples import Examples
from lfd.stats.threads import one_thread

_SCORED = np.linspace(0.0, 1.0, 51)
_LEAST_NOISE = 0.005  # of a channel's range: what no smooth model is expected to explain


class Learned(NamedTuple):
    """What a backend makes of the examples.

    Args:
        mean: On ``examples.phase``, in its standard units; shape (n_steps, n_active).
        variance: Between the demos, likewise.
        parameters: The backend's own, in the user's units.
        choices: The options that it settled on.
        factor: The backend's own covariance, in place of the shared model.
        space: The one on whose basis ``mean`` and ``factor`` are, if not that of the examples.
    """

    mean: Array
    variance: Array
    parameters: Mapping[str, Array]
    choices: Mapping[str, Any]
    factor: Factor | None = None
    space: TangentSpace | None = None


@dataclass(frozen=True, eq=False, repr=False)
class MovementPrimitive:
    """A learned skill: weighted modes, each a Gaussian over whole trajectories.

    A backend is a subclass with a ``method`` name, its ``Options`` and ``learn``. Operations such
    as conditioning return this plain class, since a backend's parameters no longer describe them.
    """

    modes: tuple[Mode, ...]

    method: ClassVar[str] = "primitive"
    Options: ClassVar[type[VariationOptions]] = VariationOptions
    resolution: ClassVar[str | None] = None
    """The option that sets how much detail the mean has, if the backend can also choose it."""

    @classmethod
    @one_thread
    def fit(cls, demos: Demos, **options: Any) -> Self:
        """Learn one mode from the demos as they are, each one's time only scaled to phase."""
        settings = cls.check_options(options)
        demos = Demonstrations(demos)
        layout = find_layout(demos)
        return cls((cls.fit_mode(Examples.of(unwrap(demos, layout), layout), settings),))

    @classmethod
    def fit_mode(cls, examples: Examples, options: VariationOptions) -> Mode:
        """The backend's mean and spread, joined with the shared model of how demos vary."""
        phase = examples.phase
        as_given = options.textbook or bool(cls.resolution and getattr(options, cls.resolution))
        # Where a backend chooses its own resolution, the data alone limit the detail of the mean.
        automatic = cls.resolution is not None and not as_given
        shown = examples.for_backend() if automatic else examples
        learned = (cls.learn_textbook if options.textbook else cls.learn)(shown, options)
        if shown is not examples:
            learned = learned._replace(mean=examples.mean, variance=examples.curves.var(axis=0))
        factor, choices = learned.factor, {"textbook": True} if options.textbook else {}
        if factor is None:
            factor, choices = learn_covariance(examples, learned.variance, options)
        space, mean = learned.space or examples.space, learned.mean
        if automatic:  # where it falls short of what the demos agree on, their own mean stands in
            lost = (np.abs(mean - examples.mean) > examples.tolerance).any(axis=0)
            mean = np.where(lost, examples.mean, mean)
        finish = space.basis.project if as_given else examples.keep_levels
        mean = examples.in_units(finish(mean))
        speed = np.linalg.norm(examples.velocity, axis=1)
        even = np.interp(np.linspace(0.0, 1.0, len(phase)), phase, speed)
        timing = TimeLaw.eased(examples.duration, even)
        return Mode(
            space,
            mean,
            examples.scale,
            factor,
            examples.noise,
            timing,
            examples.keypoints,
            members=tuple(range(len(examples.curves))),
            parameters=learned.parameters,
            choices={**learned.choices, **choices},
        )

    @classmethod
    def learn(cls, examples: Examples, options: Any) -> Learned:
        """The one thing that a backend implements."""
        raise LfdError("MovementPrimitive is the interface. Use lfd.fit, or a backend's own fit.")

    @classmethod
    def learn_textbook(cls, examples: Examples, options: Any) -> Learned:
        """The method as its paper has it, with its own ``factor``. Optional."""
        raise LfdError(f"The method {cls.method} has no textbook form.")

    @classmethod
    def check_options(cls, options: Mapping[str, Any]) -> VariationOptions:
        """The backend's ``Options``, or an error, before any work is done."""
        valid = [field.name for field in fields(cls.Options)]
        for name in options:
            if name not in valid:
                raise unknown(f"{cls.method} option", name, valid)
        return cls.Options(**options)

    @staticmethod
    def weighted(modes: Sequence[Mode], log_weights: ArrayLike) -> MovementPrimitive:
        """The primitive of these modes, with their weights multiplied and normalised."""
        if len(modes) == 1 and modes[0].weight == 1:
            return MovementPrimitive(tuple(modes))
        logs = np.log([mode.weight for mode in modes]) + log_weights
        weights = np.maximum(np.exp(logs - np.logaddexp.reduce(logs)), 1e-300).tolist()
        pairs = zip(modes, weights, strict=True)
        return MovementPrimitive(tuple(replace(mode, weight=weight) for mode, weight in pairs))

    @property
    def likeliest(self) -> Mode:
        """The most probable mode."""
        return max(self.modes, key=lambda mode: mode.weight)

    @property
    def mode_weights(self) -> Array:
        """The probability of each mode."""
        return np.array([mode.weight for mode in self.modes])

    @property
    def layout(self) -> Layout:
        """The channels and their kinds."""
        return self.modes[0].space.layout

    @property
    def channels(self) -> tuple[str, ...]:
        """Names, in the order of every output's columns."""
        return self.layout.names

    @property
    def keypoints(self) -> tuple[Keypoint, ...]:
        """Of the most probable mode, between its start and its end, in order."""
        return self.likeliest.keypoints

    @property
    def cycles(self) -> int:
        """How often the most probable mode goes through its repeating step; 0 if it has none."""
        cycle = self.likeliest.cycle
        return cycle.count if cycle else 0

    @property
    def period(self) -> float | None:
        """Seconds that one of those cycles takes."""
        mode = self.likeliest
        return mode.cycle.period(mode.timing) if mode.cycle else None

    @property
    def duration(self) -> float:
        """Seconds that the most probable mode takes."""
        return self.likeliest.duration

    def predict(self, phase: ArrayLike) -> Prediction:
        """``mean``, ``std`` and ``covariance`` of the next demonstration, in the likeliest mode.

        Args:
            phase: A number or shape (n_steps,); a number counts as one step.
        """
        return self.likeliest.predict(phase)

    @one_thread
    def log_likelihood(self, trajectory: Trajectory) -> float:
        """The log-density of a motion at 51 even phases, so that its sampling does not matter.

        Its time is scaled to phase. Switches and constant channels are not scored.
        """
        motion = one_motion(trajectory, "log_likelihood", self.layout)
        values = resample(motion.time / motion.duration, motion.position, _SCORED)
        scores = [np.log(mode.weight) + _log_density(mode, values) for mode in self.modes]
        return float(np.logaddexp.reduce(scores))

    def __repr__(self) -> str:
        modes = f", {len(self.modes)} modes" if len(self.modes) > 1 else ""
        modes += f", {self.cycles} cycle{'s' * (self.cycles > 1)}" if self.cycles else ""
        return f"{type(self).__name__}({listed(self.channels)}; {self.duration:.3g} s{modes})"


def check_skill(skill: object, verb: str) -> None:
    """Refuse a first argument that is no primitive, such as the demos or a file's name."""
    if not isinstance(skill, MovementPrimitive):
        raise LfdError(
            f"{verb} takes a skill from lfd.fit or lfd.load_primitive first, not {skill!r:.60}."
        )


def one_motion(motion: Demos, verb: str, layout: Layout | None = None) -> Trajectory:
    """A trajectory, also from the sequence of one that ``load_demos`` gives for a file.

    Args:
        layout: If given, only its channels are kept, unwrapped.
    """
    motions = Demonstrations(motion)
    if len(motions) > 1:
        raise LfdError(f"{verb} takes one trajectory, not {len(motions)}. Call it for each.")
    return (unwrap(motions.select(layout.names), layout) if layout else motions)[0]


def _log_density(mode: Mode, values: Array) -> float:
    layout = mode.space.layout
    residual = mode.space.encode(values, _SCORED) - mode.path.coordinates(_SCORED)
    for column, period in layout.periods.items():
        angle = residual[:, layout.plain.index(column)]
        angle -= period * np.rint(angle.mean() / period)
    varying = np.flatnonzero(mode.scale)
    scale, noise = mode.scale[varying], np.maximum(mode.noise[varying], _LEAST_NOISE)
    design = mode.basis.matrix(_SCORED)
    standard = mode.factor.log_density(design, varying, residual[:, varying] / scale, noise)
    return standard - len(_SCORED) * float(np.log(scale).sum())
