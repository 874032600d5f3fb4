"""Real Priorly processes, driven through the command line and HTTP."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.postgres import free_port

PROGRAM = Path(sys.executable).with_name("priorly")


def wait_for(condition, seconds=90):
    """The first true value of `condition()`. The time is only a guard against hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Server(httpx.Client):
    """A client of one `priorly serve`, signed in as the admin."""

    process = None

    def call(self, method, path, body=None, **options):
        """The JSON of an answer that must be a success."""
        answer = self.request(method, path, json=body, **options)
        assert answer.is_success, (answer.status_code, answer.text)
        return answer.json() if answer.content else None

    def is_ready(self):
        assert self.process.poll() is None, self.process.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.get("/readyz").status_code == 200
        return False


class Deployment:
    def __init__(self, database_url, folder, program=PROGRAM):
        self.database_url, self.folder, self.program = database_url, Path(folder), program
        self.key = secrets.token_urlsafe(24)
        self.env = os.environ | {
            "PRIORLY_DATABASE_URL": database_url,
            "PRIORLY_ADMIN_KEY": self.key,
            "TMPDIR": str(folder),
            "COLUMNS": "200",
        }
        self.processes, self.servers = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.close()
        for process in self.processes:
            self.kill(process)

    def run(self, *arguments, check=True, **settings):
        """Run a command to its end. Keyword arguments are settings: `lease=2` is PRIORLY_LEASE."""
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            env=self._env(settings),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def shell(self, script):
        """The output of a script that must succeed, in which `priorly` is this deployment's."""
        env = self.env | {"PATH": f"{Path(self.program).parent}{os.pathsep}{self.env['PATH']}"}
        done = subprocess.run(["bash", "-ec", script], env=env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, script + done.stdout[-500:] + done.stderr
        return done.stdout

    def start(self, *arguments, **settings):
        """Start a command in a process group of its own, with its output in the file `.log` of the result."""
        log = self.folder / f"process-{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [self.program, *map(str, arguments)],
                env=self._env(settings),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def connect(self, process, port):
        headers = {"Authorization": f"Bearer {self.key}"}
        server = Server(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)
        server.process = process
        self.servers.append(server)
        return server

    def serve(self, *flags, port=None, wait=True, **settings):
        port = port or free_port()
        server = self.connect(self.start("serve", "--port", port, *flags, **settings), port)
        if wait:
            wait_for(server.is_ready)
        return server

    def kill(self, process):
        """Kill a process and its children without warning."""
        if not getattr(process, "killed", False):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            process.killed = True

    def _env(self, settings):
        return self.env | {f"PRIORLY_{name.upper()}": str(value) for name, value in settings.items()}
