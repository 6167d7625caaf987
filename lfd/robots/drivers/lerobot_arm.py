"""SO-100, SO-101 and the other arms of LeRobot, through its ``Robot``."""

import dataclasses
import math
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from difflib import SequenceMatcher
from importlib import import_module
from typing import Any

import numpy as np

from lfd.arrays import Array, positive
from lfd.constraints import Limits
from lfd.constraints.limit_files import read_limits
from lfd.errors import LfdError, listed, unknown
from lfd.files import PathLike
from lfd.motion.channel_names import is_gripper
from lfd.robots.rate_limiter import SystemClock

UNITS = {"degrees": math.pi / 180, "radians": 1.0}
APPROACH = 0.6
"""The speed, in rad/s, at which the arm first joins its leader."""

_SAME_OPENING = 0.01  # of a gripper's range


class LeRobotArm:
    """A LeRobot arm in radians. Joints are its motors' names, without ``.pos``.

    A joint is 0 in the middle of its calibrated range. A gripper runs from 0 to 1, or over its
    range in the description. The servos go on holding their last target after ``close()``.

    Args:
        type: As for LeRobot's ``--robot.type``.
        leader: ``port``, ``id`` and, unless it is the arm's own leader, ``type`` of a teleoperator
            that moves the arm while it is recorded.
        limp: Switch the torque off, to record by hand. Nothing can then be sent.
        description: A URDF, for its limits and for Cartesian motions.
        names: By motor, the description's name for its joint, where that differs.
        signs: By motor, -1 where the description's joint turns the other way.
        offsets: By motor, the description's angle in the middle of the calibrated range.
        units: ``degrees`` or ``radians``, for a type that has no ``use_degrees``.
        velocity: The limit of each joint, in rad/s.
        config: LeRobot's own, such as ``port`` and ``id``.
    """

    rate = 50.0
    tracking_tolerance = 0.15  # hobby servos sag and lag by several degrees

    def __init__(
        self,
        type: str,
        *,
        leader: Mapping[str, Any] | None = None,
        limp: bool = False,
        description: PathLike | None = None,
        names: Mapping[str, str] | None = None,
        signs: Mapping[str, float] | None = None,
        offsets: Mapping[str, float] | None = None,
        units: str | None = None,
        velocity: float = 2.0,
        **config: Any,
    ) -> None:
        self.description, self._limp, self._name = description, limp, type
        self.clock, self._speed = SystemClock(), positive(velocity, "velocity")
        self._command: Array | None = None
        self._robot = _make_device("robots", {"type": type, **config})
        self._keys = [key for key in self._robot.action_features if key.endswith(".pos")]
        if len(self._keys) < len(self._robot.action_features) or not self._keys:
            raise LfdError(f"{type} is commanded by more than joint positions, so it is no arm.")
        motors = [key.removesuffix(".pos") for key in self._keys]
        names, signs, offsets = names or {}, signs or {}, offsets or {}
        for motor in {*names, *signs, *offsets} - {*motors}:
            raise unknown("motor", motor, motors)
        self.joints = [str(names.get(motor, motor)) for motor in motors]
        self._grips = np.array([is_gripper(motor, two_state=False) for motor in motors])
        self.grippers = np.array(self.joints)[self._grips].tolist()
        self._read_description()
        self._map_units(
            units, [signs.get(m, 1) for m in motors], [offsets.get(m, 0) for m in motors]
        )
        with ExitStack() as stack:
            stack.enter_context(_connect(self._robot, "robot"))
            self._leader: Any = None
            if leader:
                own = type.replace("follower", "leader")
                self._leader = _make_device("teleoperators", {"type": own, **leader})
                stack.enter_context(_connect(self._leader, "teleop"))
            with self._explaining():
                self._keep_to_calibration(motors)
                if limp:
                    self._robot.bus.disable_torque()
            self.read()
            self._stack = stack.pop_all()

    @property
    def limits(self) -> Limits:
        """The tighter of the calibrated ranges and the description's limits."""
        rows = {"lower": self._lower, "upper": self._upper, "velocity": self._fastest}
        return Limits(**{k: dict(zip(self.joints, row, strict=True)) for k, row in rows.items()})

    def read(self) -> Array:
        """The servos' positions, asked for now."""
        with self._explaining():
            self._measured = self._convert(self._robot.get_observation())
        return self._measured.copy()

    def check_ready(self) -> None:
        """Raise an error unless the servos would act on a set-point."""
        if self._limp:
            raise LfdError(f"The torque of {self._name} is off. Connect without limp=true.")

    def send(self, position: Array, velocity: Array) -> None:
        """Set the servos' targets. A gripper that is sent its own reading goes on squeezing."""
        if self._command is not None and self._grips.any():
            span = self._upper - self._lower
            same = self._grips & (np.abs(position - self._measured) < _SAME_OPENING * span)
            position = np.where(same, self._command, position)
        self._write(position)

    def stop(self) -> None:
        """Hold the last target, or what blocks the way to it. The gripper keeps its grip."""
        if self._command is not None:
            measured, reach = self.read(), self.tracking_tolerance / 3
            held = self._command.clip(measured - reach, measured + reach)
            self._write(np.where(self._grips, self._command, held))

    def teleoperate(self) -> Array | None:
        """Move one step after the leader, and return what was sent; ``None`` without a leader.

        The first call takes as long as the arm needs to join the leader slowly.
        """
        if self._leader is None:
            return None
        if self._command is None:
            self._write(self.read())
            while not self._step_to_leader(APPROACH / self.rate):
                self.clock.sleep(1 / self.rate)
        else:
            elapsed = min(self.clock.monotonic() - self._written, 2 / self.rate)
            self._step_to_leader(self._fastest * elapsed)
        return self._command

    def close(self) -> None:
        """Close the ports."""
        self._stack.close()

    def _step_to_leader(self, longest: Array | float) -> bool:
        assert self._command is not None
        with self._explaining("the leader"):
            leader = self._convert(self._leader.get_action()).clip(self._lower, self._upper)
        gap, longest = leader - self._command, np.where(self._grips, np.inf, longest)
        self._write(self._command + gap.clip(-longest, longest))
        return bool(np.all(np.abs(gap) <= longest))

    def _write(self, position: Array) -> None:
        self.check_ready()
        values = ((position - self._offset) / self._scale).tolist()
        with self._explaining():
            sent = self._robot.send_action(dict(zip(self._keys, values, strict=True)))
            self._command, self._written = self._convert(sent), self.clock.monotonic()

    def _convert(self, values: Mapping[str, Any]) -> Array:
        if missing := [key for key in self._keys if key not in values]:
            raise LfdError(f"LeRobot gave no {listed(missing)}. Check the types of arm and leader.")
        position: Array = np.array([values[key] for key in self._keys]) * self._scale + self._offset
        return position

    def _read_description(self) -> None:
        table = read_limits([self.description]) if self.description else {}
        described = {name for row in table.values() for name in row}
        if table and (missing := [name for name in self.joints if name not in described]):
            raise LfdError(
                f"{self.description} has no joint {listed(missing)}, but "
                f"{listed(sorted(described))}. Match each motor to its joint, as in "
                f"names.{missing[0]}=JOINT."
            )
        self._lower, self._upper, fastest = (
            np.array([table.get(kind, {}).get(name, default) for name in self.joints])
            for kind, default in {"lower": -np.inf, "upper": np.inf, "velocity": np.inf}.items()
        )
        self._fastest = np.minimum(fastest, self._speed)

    def _map_units(self, units: str | None, signs: list[float], offsets: list[float]) -> None:
        """``position = scale · value + offset``, where LeRobot has a gripper in percent."""
        if hasattr(self._robot.config, "use_degrees"):
            units = "degrees"
        if units not in UNITS:
            raise LfdError(f"Say what {self._name} reports: units=degrees or units=radians.")
        if {*signs} - {1, -1}:
            raise LfdError(f"A sign is 1 or -1, not {listed({*signs} - {1, -1})}.")
        free = self._grips & np.isinf(self._upper - self._lower)
        self._lower[free], self._upper[free] = 0.0, 1.0
        closed = np.where(np.array(signs) > 0, self._lower, self._upper)
        self._scale = np.where(self._grips, (self._upper - self._lower) / 100, UNITS[units]) * signs
        self._offset = np.where(self._grips, closed, offsets)

    def _keep_to_calibration(self, motors: list[str]) -> None:
        bus: Any = getattr(self._robot, "bus", None)
        if hasattr(bus, "_normalize"):  # no public call gives a range in the arm's units
            ends = []
            for end in ("range_min", "range_max"):
                ticks = {bus.motors[m].id: getattr(bus.calibration[m], end) for m in motors}
                values = bus._normalize(ticks).values()
                ends.append(self._convert(dict(zip(self._keys, values, strict=True))))
            self._lower = np.maximum(self._lower, np.min(ends, axis=0))
            self._upper = np.minimum(self._upper, np.max(ends, axis=0))

    @contextmanager
    def _explaining(self, device: str = "") -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            raise LfdError(
                f"The servos of {device or self._name} failed: {str(error).strip().rstrip('.')}. "
                "Check the power and the cables. After an overload, switch the power off and on."
            ) from error


@contextmanager
def _connect(device: Any, flag: str) -> Iterator[None]:
    try:
        device.connect(calibrate=False)  # calibration would ask questions, and move the arm
    except Exception as error:
        raise LfdError(f"Cannot connect to {device}: {' '.join(str(error).split())}") from error
    try:
        if not device.is_calibrated:
            config = device.config
            raise LfdError(
                f"{device} has no calibration that matches its servos. Give the id that it was "
                f"calibrated under, or run: lerobot-calibrate --{flag}.type={config.type} "
                f"--{flag}.port={getattr(config, 'port', 'PORT')} --{flag}.id={config.id or 'NAME'}"
            )
        yield
    finally:
        with suppress(OSError, RuntimeError):  # the cable is out already
            device.disconnect()


def _make_device(family: str, config: dict[str, Any]) -> Any:
    """A robot or teleoperator that reports degrees, and does not drop when it is disconnected."""
    try:
        package, draccus = import_module(f"lerobot.{family}"), import_module("draccus")
    except ImportError as error:
        raise LfdError(
            f"A LeRobot arm needs the package {error.name}. "
            "Install it with: pip install 'lerobot[feetech]'"
        ) from error
    noun, name = family.removesuffix("s"), config["type"]
    registry = getattr(package, f"{noun.capitalize()}Config")
    # A type is registered when its module is imported. Some are slow, so the likeliest go first.
    modules = [module.name for module in pkgutil.iter_modules(package.__path__) if module.ispkg]
    for module in sorted(modules, key=lambda module: -SequenceMatcher(None, module, name).ratio()):
        if name not in registry.get_known_choices():
            with suppress(ImportError):
                import_module(f"lerobot.{family}.{module}")
    if name not in registry.get_known_choices():
        import_module("lerobot.utils.import_utils").register_third_party_plugins()
    if name not in registry.get_known_choices():
        raise unknown(f"LeRobot {noun}", name, sorted(registry.get_known_choices()))
    try:
        decoded = draccus.decode(registry, config)
        _set_defaults(decoded, keep_torque="disable_torque_on_disconnect" not in config)
        return getattr(package, f"make_{noun}_from_config")(decoded)
    except Exception as error:
        raise LfdError(f"LeRobot refuses this {name}: {' '.join(str(error).split())}") from error


def _set_defaults(config: Any, keep_torque: bool) -> None:
    for name, value in vars(config).items():
        if name == "use_degrees":
            config.use_degrees = True
        elif name == "disable_torque_on_disconnect" and keep_torque:
            config.disable_torque_on_disconnect = False
        elif dataclasses.is_dataclass(value):  # each arm of a pair has a config of its own
            _set_defaults(value, keep_torque)
