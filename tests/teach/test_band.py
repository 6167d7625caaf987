import numpy as np
import pytest

import lfd
from lfd.teach import Opened
from lfd.teach.band import band


def test_a_round_spread_along_a_line_and_back_is_one_capsule_facing_outwards():
    x = 0.3 * np.sin(np.linspace(0, np.pi, 101))
    vertices, triangles = band(np.outer(x, [1, 0, 0]), np.tile(0.02**2 * np.eye(3), (101, 1, 1)))

    radius = 1.96 * 0.02
    aside = vertices - np.outer(vertices[:, 0].clip(0, 0.3), [1, 0, 0])
    assert np.linalg.norm(aside, axis=1) == pytest.approx(radius, rel=0.03)
    volume = np.linalg.det(vertices[triangles]).sum() / 6
    assert volume == pytest.approx(np.pi * radius**2 * (0.3 + 4 / 3 * radius), rel=0.03)


def test_a_path_that_stands_still_with_no_spread_is_a_speck():
    vertices, _ = band(np.ones((5, 3)), np.zeros((5, 3, 3)))
    assert vertices == pytest.approx(1.0, abs=0.002)


def test_the_spread_of_joints_is_that_of_the_tool(session, examples):
    session.open(Opened.of(examples["arm_pick_place"].select([f"joint{n}" for n in range(1, 8)])))
    model_state = session.state.model
    learned = model_state.skill.predict(0.5)
    postures = np.random.default_rng(0).multivariate_normal(
        learned.mean[0], learned.covariance[0] / 100, 1000
    )
    tool = lfd.robots.Kinematics().to_poses(
        lfd.Trajectory(range(1000), postures, model_state.skill.channels)
    )

    drawn = model_state.bands()[0][1][200].diagonal() ** 0.5
    assert drawn == pytest.approx(10 * tool.position[:, :3].std(axis=0), rel=0.1)
