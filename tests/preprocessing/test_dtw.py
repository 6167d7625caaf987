import numpy as np
import pytest

from lfd.preprocessing.dtw import warping_paths


@pytest.mark.parametrize("penalty", [0.0, 0.3])
def test_paths_are_those_of_dtaidistance(penalty):
    dtw_ndim = pytest.importorskip("dtaidistance.dtw_ndim")
    rng = np.random.default_rng(0)
    reference, series = rng.normal(size=(30, 3)), rng.normal(size=(5, 41, 3))

    for path, each in zip(warping_paths(reference, series, penalty**2), series, strict=True):
        cost = np.square(reference[path[0]] - each[path[1]]).sum()
        cost += penalty**2 * (np.diff(path).sum(axis=0) == 1).sum()

        assert path[:, [0, -1]].tolist() == [[0, 29], [0, 40]]
        assert cost == pytest.approx(dtw_ndim.distance(reference, each, penalty=penalty) ** 2)
