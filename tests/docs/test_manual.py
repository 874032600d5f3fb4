"""The manual's examples run as written, and its lists are complete."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from priorly.service import limits
from priorly.service.errors import PriorlyError
from priorly.service.settings import Settings
from tests.deployment import Deployment, wait_for

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def examples(name):
    """Each shell block, with the JSON block that follows it, if one does."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```json\n(.*?)```)?", page(name), re.DOTALL)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(part) for key, part in value.items() if key != "next_cursor"}
    return [shape(value[0])] if isinstance(value, list) else type(value)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    with Deployment("", tmp_path_factory.mktemp("manual")) as deployment:
        demo = deployment.start("serve", "--demo", "--port", 0, "--no-worker")
        key, url = wait_for(lambda: re.search(r"Bearer (\S+)' '(http://[^/]+)", demo.log.read_text())).groups()
        env = deployment.env | {"KEY": key, "URL": url, "no_proxy": "127.0.0.1"}

        def run(script):
            script = script.replace("http://127.0.0.1:8000", url)
            done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
            assert done.returncode == 0, script + done.stdout[-500:] + done.stderr
            return done.stdout

        yield run


def test_the_readmes_request_gets_an_answer_like_the_one_shown(shell):
    [(script, shown)] = [example for example in examples("README.md") if "curl" in example[0]]
    assert shape(json.loads(shell(script))) == shape(json.loads(shown))


def test_every_request_of_the_api_guide_succeeds_with_an_answer_like_the_one_shown(shell):
    (definition, _), *requests = examples("docs/api.md")
    assert len(requests) > 8
    for script, shown in requests:
        answer = shell(definition + script)
        assert not shown or shape(json.loads(answer)) == shape(json.loads(shown))


def test_every_request_of_the_page_on_scenarios_succeeds(shell):
    definition = examples("docs/api.md")[0][0]
    answers = [shell(definition + script) for script, _ in examples("docs/scenarios.md")]
    assert '"winner":null' in answers[-1]


def test_every_setting_limit_and_error_is_documented():
    text = page("docs/settings.md")
    assert set(re.findall(r"^\| `PRIORLY_(\w+)` ", text, re.MULTILINE)) == {
        name.upper() for name in Settings.model_fields
    }
    for name, value in vars(limits).items():
        if name.isupper():
            assert re.search(rf"\b({value:,.0f}|{value / 2**20:g} MB)\b", text), name
    for error in PriorlyError.__subclasses__():
        assert all(f"`{kind.type}`" in page("docs/api.md") for kind in (error, *error.__subclasses__()))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    assert path.parent == ROOT or f"(docs/{path.name})" in page("README.md")
    prose = re.sub(r"```.*?```|`.*?`", "", path.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
