import pytest

from priorly.model.data.files import atomic_write


def test_the_target_is_replaced_only_at_the_end_by_a_file_for_its_owner_alone(tmp_path):
    (target := tmp_path / "ratings.csv").write_bytes(b"old")
    with atomic_write(str(target)) as file:
        file.write(b"new")
        file.flush()
        assert target.read_bytes() == b"old"
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path, error):
    (target := tmp_path / "ratings.csv").write_bytes(b"old")

    def write_half():
        with atomic_write(target) as file:
            file.write(b"ne")
            raise error

    with pytest.raises(error):
        write_half()
    assert target.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [target]


def test_a_link_stays_a_link_and_a_name_may_be_as_long_as_the_system_allows(tmp_path):
    (link := tmp_path / "latest").symlink_to(target := tmp_path / ("x" * 255))
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes()) == (True, b"new")
