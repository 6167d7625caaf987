"""Robots from the package example-robot-data, and pinocchio as an independent judge of them."""

from functools import cache
from importlib.metadata import files

import coal
import numpy as np
import pinocchio as pin
from scipy.spatial.transform import Rotation

from lfd import Box, Sphere, Trajectory
from lfd.robots import Kinematics

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
UR_START = np.array([0, -1.7, 1.7, -1.57, -1.57, 0])


@cache
def urdf(name):
    return next(f for f in _files() if f.name == f"{name}.urdf").locate().resolve()


@cache
def _files():
    return files("example-robot-data")


@cache
def ur5():
    return Kinematics(urdf("ur5_robot"), "tool0")


class Judge:
    """Forward kinematics and distances between the description's own meshes."""

    def __init__(self, path, joints):
        self.model, self.joints = pin.buildModelFromUrdf(str(path)), list(joints)
        share = [str(p.parent) for p in path.parents if p.name == "example-robot-data"]
        self.shapes = pin.buildGeomFromUrdf(
            self.model, str(path), pin.COLLISION, package_dirs=share or [str(path.parent)]
        )
        self.data, self.placed = self.model.createData(), self.shapes.createData()
        self.parts = list(self.shapes.geometryObjects)

    def stand(self, posture):
        q = pin.neutral(self.model)
        for name, value in zip(self.joints, posture, strict=True):
            joint = self.model.joints[self.model.getJointId(name)]
            turned = [value] if joint.nq == 1 else [np.cos(value), np.sin(value)]
            q[joint.idx_q : joint.idx_q + joint.nq] = turned
        pin.framesForwardKinematics(self.model, self.data, q)
        pin.updateGeometryPlacements(self.model, self.data, self.shapes, self.placed)

    def pose(self, posture, frame="tool0"):
        self.stand(posture)
        return pin.SE3ToXYZQUAT(self.data.oMf[self.model.getFrameId(frame, pin.BODY)])

    def hits(self, postures, obstacles=(), carried=None):
        """Whether a link, or a sphere at the tool, meets an obstacle or a link two joints away."""
        fixed = [_solid(obstacle) for obstacle in obstacles]
        for posture in postures:
            self.stand(posture)
            links = [
                (part.parentJoint, part.geometry, coal.Transform3s(at.rotation, at.translation))
                for part, at in zip(self.parts, self.placed.oMg, strict=True)
            ]
            pairs = [(a[1:], b[1:]) for a in links for b in links if self._apart(a[0], b[0])]
            pairs += [(link[1:], solid) for link in links if link[0] for solid in fixed]
            if carried:
                tool = self.data.oMf[self.model.getFrameId("tool0", pin.BODY)]
                held = _solid(Sphere(tool.act(np.array(carried.center)), carried.radius))
                pairs += [(held, solid) for solid in fixed]
            request = coal.CollisionRequest()
            if any(coal.collide(*a, *b, request, coal.CollisionResult()) for a, b in pairs):
                return True
        return False

    def _apart(self, one, other):
        return one > other and self.model.parents[one] != other


def _solid(obstacle):
    turn = Rotation.from_euler("xyz", getattr(obstacle, "rotation", None) or [0, 0, 0]).as_matrix()
    if isinstance(obstacle, Box):
        lower, upper = np.array([obstacle.lower, obstacle.upper])
        return coal.Box(*(upper - lower)), coal.Transform3s(turn, (lower + upper) / 2)
    place = coal.Transform3s(turn, np.array(obstacle.center))
    if isinstance(obstacle, Sphere):
        return coal.Sphere(obstacle.radius), place
    return coal.Cylinder(obstacle.radius, obstacle.height), place


def strokes(keys, joints, seconds=4.0, rate=100):
    """A joint motion that rests at each of the key postures."""
    time = np.linspace(0, seconds, round(seconds * rate) + 1)
    u = np.clip(time[:, None] / seconds * (len(keys) - 1) - np.arange(len(keys) - 1), 0, 1)
    steps = u**3 * (10 - 15 * u + 6 * u**2)
    return Trajectory(time, keys[0] + steps @ np.diff(keys, axis=0), joints)
