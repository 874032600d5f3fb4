import json
import lzma

import pytest

from priorly.model.storage import FORMAT
from priorly.service.store.schema import HEAD
from tests.service.stored.record import HERE, answers

NAMES = sorted(path.name.removesuffix(".db.xz") for path in HERE.glob("*.db.xz"))


def recorded_part(found, expected):
    """An answer without the fields that were added after it was recorded."""
    if isinstance(expected, dict):
        return {name: recorded_part(found[name], part) for name, part in expected.items()}
    if isinstance(expected, list):
        return [recorded_part(*parts) for parts in zip(found, expected, strict=True)]
    return found


def test_the_present_format_has_been_recorded():
    assert f"schema-{HEAD}-model-{FORMAT}" in NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_database_of_each_release_opens_whole_and_gives_its_recorded_answers(sqlite_deployment, name):
    (sqlite_deployment.folder / "priorly.db").write_bytes(lzma.decompress((HERE / f"{name}.db.xz").read_bytes()))
    expected = json.loads(lzma.decompress((HERE / f"{name}.json.xz").read_bytes()))
    found = answers(sqlite_deployment, sqlite_deployment.serve("--no-worker"))
    assert found.pop("predictions") == [pytest.approx(entry, abs=1e-3) for entry in expected.pop("predictions")]
    if not name.endswith(f"model-{FORMAT}"):  # An older pick model's signals carry over, but not its network.
        assert len(set(found.pop("list")) & set(expected.pop("list"))) >= 2
    assert recorded_part(found, expected) == expected
