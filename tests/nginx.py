"""A real nginx, with the manual's recipe."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.deployment import wait_for
from tests.postgres import free_port

RECIPE = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[1] / "docs/operations.md").read_text(), re.DOTALL)[1]


@contextmanager
def behind_nginx(deployment):
    """A client of a new server with no worker, through nginx and under /recs. Its `direct` goes around nginx."""
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        (pytest.fail if os.environ.get("REQUIRE_NGINX") else pytest.skip)("There is no `nginx`")
    folder, port = deployment.folder, free_port()
    direct = deployment.serve("--no-worker", path_prefix="/recs/")
    server = RECIPE.replace(":8000", f":{direct.base_url.port}").replace("listen 80;", f"listen 127.0.0.1:{port};")
    paths = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths} {server} }}"
    )
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            client = deployment.connect(direct.process, port)
            client.base_url, client.direct = f"http://127.0.0.1:{port}/recs", direct
            wait_for(client.is_ready, 20)
            yield client
        finally:
            process.kill()
