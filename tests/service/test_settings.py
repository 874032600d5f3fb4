import pytest

from priorly.service.errors import Invalid
from priorly.service.settings import load_settings


@pytest.mark.parametrize("variable", ["PRIORLY_ADMIN_KEY", "PRIORLY_ADMIN_KEY_FILE"])
def test_an_admin_key_needs_16_characters(monkeypatch, tmp_path, variable):
    def load(key):
        (file := tmp_path / "key").write_text(key)
        monkeypatch.setenv(variable, str(file) if variable.endswith("FILE") else key)
        return load_settings()

    assert load("z" * 16 + "\n").given_admin_key == "z" * 16
    for key in ("z" * 15 + "\n", " " * 20):
        with pytest.raises(Invalid, match=f"{variable} .* 16 characters") as refused:
            load(key)
        assert "zzz" not in str(refused.value)


def test_a_short_admin_key_stops_the_server_before_it_makes_a_database(sqlite_deployment):
    done = sqlite_deployment.run("serve", "--port", 0, check=False, admin_key="a")
    assert (done.returncode, "PRIORLY_ADMIN_KEY" in done.stderr) == (1, True)
    assert not list(sqlite_deployment.folder.glob("priorly.db*"))
