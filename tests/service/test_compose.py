"""The compose file's topology, as real processes started from its own commands and variables."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from priorly.service.settings import Settings
from tests.deployment import Deployment, wait_for
from tests.postgres import Cluster, find_binaries, free_port
from tests.shop import finished, predict, stock, version

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_compose_itself_accepts_the_file_and_takes_every_choice_from_the_env_file(tmp_path):
    has_plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    if not has_plugin and not shutil.which("docker-compose"):
        pytest.skip("Docker Compose is not installed")
    compose = ["docker", "compose"] if has_plugin else ["docker-compose"]
    (tmp_path / "env").write_text(re.sub(r"^#(?=\w)", "", (ROOT / ".env.example").read_text(), flags=re.MULTILINE))
    command = [*compose, "--env-file", tmp_path / "env", "config"]
    services = yaml.safe_load(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)["services"]
    assert [services[name]["deploy"]["replicas"] for name in ("api", "dask-worker")] == [3, 4]
    assert services["api"]["ports"][0].items() >= {"host_ip": "0.0.0.0", "published": "8000-8002"}.items()
    assert services["worker"]["environment"]["PRIORLY_DASK_SCHEDULER"] == "tcp://dask-scheduler:8786"


def test_every_setting_can_come_from_the_env_file():
    passed = {name.removeprefix("PRIORLY_").lower() for name in SERVICES["api"]["environment"]}
    assert Settings.model_fields.keys() - passed == {"database_schema", "model_cache"}


def test_only_the_api_is_published_and_only_on_loopback_and_no_secret_has_a_default():
    assert {name: service["ports"] for name, service in SERVICES.items() if "ports" in service} == {
        "api": ["${PRIORLY_BIND:-127.0.0.1}:${PRIORLY_PORTS:-8000}:8000"]
    }
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            assert not re.search("(KEY|PASSWORD)$", name) or value is None
            assert not name.startswith("PRIORLY_") or name.removeprefix("PRIORLY_").lower() in Settings.model_fields
    for name in ("api", "worker", "database"):
        assert SERVICES[name].keys() >= {"healthcheck", "restart", "logging", "stop_grace_period"}
        assert "start_period" in SERVICES[name]["healthcheck"]


@pytest.mark.usefixtures("cluster")
def test_two_replicas_and_a_worker_run_the_main_job_on_generated_secrets(tmp_path):
    (secrets := tmp_path / "secrets").mkdir()
    places = {"/secrets": str(secrets), "/tmp/alive": str(tmp_path / "alive"), "0.0.0.0": "127.0.0.1"}

    def here(text, **ports):
        """What a container would see, moved onto this machine's loopback."""
        text = re.sub(r"\$\{\w+:-(.*?)}", r"\1", text)
        moved = places | {old.removeprefix("p"): str(new) for old, new in ports.items()}
        return re.sub("|".join(map(re.escape, moved)), lambda match: moved[match[0]], text)

    def is_healthy(name, **ports):
        _, program, *arguments = (here(part, **ports) for part in SERVICES[name]["healthcheck"]["test"])
        program = sys.executable if program == "python" else find_binaries() / program
        return subprocess.run([program, *arguments], capture_output=True).returncode == 0

    with Deployment("", tmp_path) as deployment:
        printed = deployment.run(*map(here, SERVICES["secrets"]["command"][1:]))
        made = {path.name: path.read_text().strip() for path in secrets.iterdir()}
        deployment.run(*map(here, SERVICES["secrets"]["command"][1:]))
        assert {path.name: path.read_text().strip() for path in secrets.iterdir()} == made

        variables = SERVICES["database"]["environment"]
        password = Path(here(variables["POSTGRES_PASSWORD_FILE"])).read_text().strip()
        with Cluster(user=variables["POSTGRES_USER"], password=password) as cluster:
            cluster.create_database(variables["POSTGRES_DB"])
            assert is_healthy("database", p5432=cluster.port)
            places["database:5432"] = f"127.0.0.1:{cluster.port}"
            deployment.key = made["admin-key"]
            del deployment.env["PRIORLY_ADMIN_KEY"]

            def start(name, port=0):
                deployment.env |= {key: here(value) for key, value in SERVICES[name]["environment"].items() if value}
                return deployment.start(*(here(part, p8000=port) for part in SERVICES[name]["command"][1:]))

            ports = [free_port(), free_port()]
            assert not is_healthy("api", p8000=ports[0])
            assert not is_healthy("worker")
            replicas = [deployment.connect(start("api", port), port) for port in ports]
            start("worker")
            wait_for(lambda: all(is_healthy("api", p8000=port) for port in ports) and is_healthy("worker"))

            stock(replicas[0])
            training = finished(replicas[1], replicas[1].call("POST", "/v1/admin/trainings"))
            for replica in replicas:
                wait_for(lambda replica=replica: (version(replica) or 0) >= training["model_version"])
                assert predict(replica, 0, "noir-7")["rating"] > 3.5
            for process in deployment.processes:
                process.terminate()
            assert [process.wait(60) for process in deployment.processes] == [0, 0, 0]
    logs = printed.stdout + printed.stderr + "".join(process.log.read_text() for process in deployment.processes)
    assert not any(secret in logs for secret in made.values())
