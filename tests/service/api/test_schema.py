import subprocess
import sys
from pathlib import Path

from tests.shop import stock


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(deployment, request):
    server = deployment.serve("--no-worker", log_level="warning")
    stock(server)
    deployment.run("train", "--quick")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", str(server.base_url.join("/openapi.json")), "--seed=1", f"--checks={checks}"),
            *("--phases=examples,fuzzing", f"--max-examples={request.config.getoption('fuzz_examples')}"),
            *(
                "--generation-database=none",
                "--suppress-health-check=all",
                f"--header=Authorization: Bearer {deployment.key}",
            ),
        ],
        cwd=deployment.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr + server.process.log.read_text()[-3000:]
