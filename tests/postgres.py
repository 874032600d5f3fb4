"""A throwaway PostgreSQL cluster on loopback, and a pooler to put before it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def find_binaries():
    """The folder of initdb and pg_ctl. Debian keeps them off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in installed), key=lambda path: float(path.parent.name), default=None)


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class Cluster:
    def __init__(self, *, durable=False, password=None, user="priorly"):
        self.port, self.durable, self.password, self.user = free_port(), durable, password, user
        # PostgreSQL refuses to run as root.
        self.owner = "postgres" if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="priorly-postgres-"))
        if self.owner:
            shutil.chown(self.folder, self.owner)
        (self.folder / "password").write_text(self.password or "unused")
        access = ["--auth=scram-sha-256", "--pwfile=password"] if self.password else ["--auth=trust"]
        self._run("initdb", "-D", "data", "-U", self.user, "-E", "UTF8", "--no-locale", "--no-sync", *access)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments, check=True):
        command = [find_binaries() / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self.owner, check=check, capture_output=True)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if self.durable else 'off'}"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", options)

    def crash(self):
        """Stop with no checkpoint and no goodbye, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate", check=False)

    def create_database(self, name, template="template1"):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    @contextmanager
    def pooler(self, size):
        """The port of a PgBouncer in transaction mode, which deals out `size` sessions a database in turn."""
        port = free_port()
        (self.folder / "users").write_text(f'"{self.user}" "{self.password or ""}"\n')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\nlogfile = pooler.log\n"
            f"pool_mode = transaction\ndefault_pool_size = {size}\nserver_round_robin = 1\nserver_login_retry = 1\n"
        )
        command = [find_pgbouncer(), "--quiet", "pooler.ini"]
        with subprocess.Popen(command, cwd=self.folder, user=self.owner) as process:
            try:
                while not _is_listening(port):
                    assert process.poll() is None, "PgBouncer did not start"
                    time.sleep(0.05)
                yield port
            finally:
                process.kill()

    def url(self, name="postgres"):
        password = f":{self.password}" if self.password else ""
        return f"postgresql://{self.user}{password}@127.0.0.1:{self.port}/{name}"
