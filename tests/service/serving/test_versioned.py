import numpy as np
import pytest

from priorly.service.serving.versioned import VersionedArray


def address(version):
    return version.array.ctypes.data


@pytest.mark.parametrize("seed", range(5))
def test_no_version_changes_while_any_slice_of_it_is_held(seed):
    rng, version, expected = np.random.default_rng(seed), VersionedArray.of(np.zeros(0, np.int64)), np.zeros(0)
    slices, versions = [], []
    for _ in range(600):
        if versions and rng.random() < 0.05:
            version, expected = versions.pop()
        size = len(expected) + rng.choice([0, 0, 1, 40])
        places = rng.permutation(size)[: rng.integers(3)] if rng.random() < 0.7 else np.arange(len(expected), size)
        values = rng.integers(3, size=len(places))
        expected = np.append(expected, np.full(size - len(expected), -1))
        expected[places] = values
        version = version.changed(places, values, size, -1)
        if rng.random() < 0.2:
            slices = [*slices[-2:], (version.array[1:][::2], expected[1:][::2])]
        if rng.random() < 0.05:
            versions = [*versions[-1:], (version, expected)]
        assert all(np.array_equal(*pair) for pair in [(version.array, expected), *slices])


def test_changes_that_nobody_reads_take_turns_in_two_places():
    version, seen = VersionedArray.of(np.zeros(1000, bool)), set()
    for place in range(20):
        version = version.changed(np.array([place]), True).changed(np.array([1000 + place]), True, 1001 + place)
        seen.add(address(version))
    assert len(seen) == 2
    assert version.changed(np.array([3]), True) is version
