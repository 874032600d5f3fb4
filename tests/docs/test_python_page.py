"""The examples of docs/python.md run as they are written, and the reference names every method of the client."""

import re
import subprocess
import sys

from priorly.service.client import Client
from priorly.service.client.admin import Admin
from tests.deployment import wait_for
from tests.docs.pages import blocks, page

PAGE, REFERENCE = page("docs/python.md"), page("docs/python-reference.md")


def test_the_examples_run_in_order_against_the_demo(sqlite_deployment, tmp_path):
    demo = sqlite_deployment.start("serve", "--demo", "--port", 0)
    link = wait_for(lambda: re.search(r"(http://\S+):(\d+)/#try\?key=(\S+)\n", demo.log.read_text()), seconds=300)
    wait_for(sqlite_deployment.connect(demo, link[2]).is_ready)
    (script := tmp_path / "examples.py").write_text("\n".join(blocks(PAGE, "python")))
    variables = {"PRIORLY_URL": f"{link[1]}:{link[2]}", "PRIORLY_KEY": link[3], "no_proxy": "*"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=sqlite_deployment.env | variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"print\(error\)  # (.*) \.\.\.", PAGE)[1] in done.stdout
    assert re.search(r"RMSE on held-out ratings: 0\.\d+", done.stdout)


def test_the_table_lists_exactly_the_methods_of_the_client():
    table = re.search(r"\| For \| Methods \|.*?\n\n", REFERENCE, re.DOTALL)[0]
    methods = {
        prefix + name for prefix, owner in (("", Client), ("admin.", Admin)) for name in vars(owner) if name[0] != "_"
    }
    assert set(re.findall(r"`([\w.]+)`", table)) == methods - {"close"}
