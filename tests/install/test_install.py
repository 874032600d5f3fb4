"""Installed outside the checkout, in each way that users do, Priorly runs the main job."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import shop
from tests.deployment import Deployment

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.fixture
def source(tmp_path):
    """A repository of the files that git would carry, as they are now."""
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    copy = tmp_path / "source"
    for name in filter(
        None, subprocess.run(listed, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split("\0")
    ):
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    run("git", "init", "--quiet", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--quiet", "-m", "Copy", cwd=copy)
    return copy


def run_the_main_job(environment, source, **variables):
    """Returns the server's log."""
    shutil.rmtree(source)
    (folder := source.with_name("run")).mkdir()
    with (folder / "ratings.csv").open("w", newline="") as file:
        rows = shop.ratings()
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    with Deployment(f"sqlite:///{folder}/priorly.db", folder, environment / "bin" / "priorly") as deployment:
        deployment.env |= variables
        deployment.run("import", "ratings.csv")
        server = deployment.serve()
        shop.wait_for(lambda: shop.version(server))
        assert shop.genres(shop.top(server, user_id=0, n=5)) == {"noir"}
        assert 0 < shop.predict(server, 0, "noir-1")["variance"] < 2
        assert [server.get(path).status_code for path in ("/", "/docs")] == [200, 200]
        return server.process.log.read_text()


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_from_a_wheel_and_from_a_git_url(source, tmp_path, way):
    environment, package = tmp_path / "environment", f"git+{source.as_uri()}"
    if way == "wheel":
        run(UV, "build", "--quiet", "--python", sys.executable, "--out-dir", tmp_path / "dist", source)
        [package] = (tmp_path / "dist").glob("*.whl")
    run(UV, "venv", "--quiet", "--python", sys.executable, environment)
    run(
        UV,
        "pip",
        "install",
        "--quiet",
        "--compile-bytecode",
        "--python",
        environment,
        "--constraint",
        source / "constraints.txt",
        package,
    )
    # Kernels that the checkout has compiled hold for the same source anywhere, and save a minute.
    [installed] = environment.glob("lib/*/site-packages/priorly")
    for kernel in ROOT.glob("model/**/__pycache__/*.nb[ic]"):
        if (copy := installed / kernel.relative_to(ROOT)).parent.exists():
            shutil.copy(kernel, copy)
    run_the_main_job(environment, source)


def test_by_the_dockerfiles_own_steps_on_only_the_files_that_it_copies(source, tmp_path):
    environment, context = tmp_path / "environment", tmp_path / "src"
    context.mkdir()
    admitted = {line[1:] for line in (source / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    _, build, final = (source / "Dockerfile").read_text().replace("\\\n", "").split("FROM ")
    for instruction, _, rest in (line.partition(" ") for line in build.splitlines()):
        if instruction == "COPY":
            *names, target = rest.split()
            assert admitted >= set(names)
            for name in names:
                if (source / name).is_dir():
                    shutil.copytree(source / name, context / target, dirs_exist_ok=True)
                else:
                    shutil.copy(source / name, context / target)
        elif instruction == "RUN":
            command = rest.replace("/opt/priorly", str(environment)).replace("python -m", f"{sys.executable} -m")
            run("sh", "-c", command, cwd=context)
    assert "COPY --from=build /opt/priorly /opt/priorly\n" in final
    assert "\nUSER 10001\n" in final
    shutil.rmtree(context)
    run(environment / "bin" / "dask", "scheduler", "--help", stdout=subprocess.DEVNULL)
    assert "NUMBA_CACHE_DIR=/opt/priorly/kernels" in final
    assert "Compiling" not in run_the_main_job(environment, source, NUMBA_CACHE_DIR=str(environment / "kernels"))
