"""Passes over shards, in memory and on disk."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pytest

from priorly.model.data import ModelError
from priorly.model.numerics.on_disk import OnDisk
from priorly.model.numerics.shards import NO_SHARDS


class Sums(NamedTuple):
    count: int
    by_item: np.ndarray


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def files_in(folder):
    return [line for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line]


@pytest.mark.parametrize("keep", [lambda value: value, OnDisk])
def test_passes_equal_plain_loops(keep):
    parts = np.split(np.random.default_rng(0).integers(9, size=100), [10, 10, 70])
    shards = NO_SHARDS.like([keep(part) for part in parts])
    doubled, sums = shards.map_and_sum(lambda part: (2 * part, Sums(len(part), np.bincount(part, minlength=9))))
    assert sums.count == 100
    assert sums.by_item.tolist() == np.bincount(np.concatenate(parts)).tolist()
    assert list(shards.beside(doubled).each(lambda one, two: (one + two).sum())) == [3 * part.sum() for part in parts]
    assert (doubled.take([3]) + shards).sum_with(np.ones(5), len) == 5 + 30 + 100
    assert NO_SHARDS.sum_with(np.ones(5), len) == 5


def test_a_file_has_no_name_and_goes_with_its_shard(folder):
    shards = NO_SHARDS.like([OnDisk(np.arange(10))]).map(np.negative)
    assert len(files_in(folder)) == 1
    assert not os.listdir(folder)  # noqa: PTH208
    assert next(shards.each(np.sum)) == -45
    del shards
    assert not files_in(folder)


def test_a_pass_gives_back_the_memory_that_it_read():
    shards, process = NO_SHARDS.like([OnDisk(np.ones(2**22)) for _ in range(8)]), psutil.Process()
    before = process.memory_info().rss
    assert shards.sum(np.sum) == 8 * 2**22
    assert process.memory_info().rss - before < 2**25


def test_any_value_comes_back_and_can_go_to_another_process():
    value = {"strided": np.arange(10)[::3], "fortran": np.eye(3, 2, order="F"), "empty": np.empty(0), "text": "a"}
    np.testing.assert_equal(pickle.loads(pickle.dumps(OnDisk(value))).load(), value)


def test_a_folder_that_cannot_be_written_is_named(folder):
    folder.rmdir()
    with pytest.raises(ModelError, match=f"could not be written to {folder}.*TMPDIR"):
        OnDisk(1)


def test_the_parts_of_a_sum_do_not_stay_in_memory():
    shards, resident = NO_SHARDS.like([OnDisk(place) for place in range(40)]), []

    def watch():
        resident.append(psutil.Process().memory_info().shared)

    _, total = shards.beating(watch).map_and_sum(lambda place: (place, np.ones(500_000)))
    assert (total == 40).all()
    assert max(resident) - resident[0] < 10 * total.nbytes
