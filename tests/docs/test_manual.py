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
# How each row of the table of limits begins, and the limits that it must state.
LIMIT_ROWS = {
    "A JSON body": "BODY_BYTES",
    "The same from a public key": "BROWSER_BODY_BYTES",
    "Values in a body": "BODY_VALUES",
    "Fields of one JSON object": "OBJECT_FIELDS",
    "A request's URL and headers": "HEAD_BYTES",
    "Headers": "HEADERS",
    "Different parameters": "QUERY_NAMES",
    "Rows of a batch": "BATCH",
    "`exclude`": "BATCH VISITOR_RATINGS VISITOR_INTERACTIONS",
    "`n`, `limit`": "PAGE",
    "Conditions in": "CONDITIONS CONDITION_DEPTH",
    "Rules of a list": "BOOSTS PINS CAPS MAGNITUDE",
    "Rows in one call": "ROWS ROW_ENTRIES",
    "A token's `lifetime`": "TOKEN_LIFETIME",
    "Scenarios": "SCENARIOS VARIANTS",
    "Members of a group": "GROUP",
    "Ratings of a group's": "GROUP_RATINGS",
    "Stored ratings and recent": "STORED_ROWS_PER_CALL",
    "Entries that a list's cursors": "LIST_DEPTH",
    "Faults that": "FAULTS_SHOWN",
    "Users in one call": "USERS_PER_CALL ENTRIES_PER_CALL",
    "An id,": "LABEL_LENGTH",
    "A title": "TITLE_LENGTH",
    "A feature's text": "TEXT_LENGTH",
    "Labels in one list": "LABELS_PER_FEATURE",
    "Features of one item": "FEATURES_PER_ITEM FEATURE_BYTES_PER_ITEM",
    "Feature names": "FEATURE_NAMES",
    "The ends of the scale": "MAGNITUDE",
    "An interaction's `amount`": "AMOUNT",
    "A rating's or an interaction's time": "CLOCK_SKEW",
    "A key's `rate_limit`": "RATE_LIMIT",
    "Time for the headers": "PROGRESS_BYTES",
    "Large bodies in flight": "BODY_BYTES_IN_FLIGHT",
    "Connections to one": "CONNECTIONS",
}


def page(name):
    return (ROOT / name).read_text()


def examples(name):
    """Each shell block, with the JSON block that follows it, if one does."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```json\n(.*?)```)?", page(name), re.DOTALL)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(part) for key, part in value.items() if key != "next_cursor"}
    return [shape(first) for first in value[:1]] if isinstance(value, list) else type(value)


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
    assert {name for names in LIMIT_ROWS.values() for name in names.split()} == set(filter(str.isupper, vars(limits)))
    for row, names in LIMIT_ROWS.items():
        [line] = re.findall(rf"^\| {re.escape(row)}.*(?=\|.*\|$)", text, re.MULTILINE)
        stated = re.findall(r"(\d[\d,]*)( MB)?", line)
        figures = {int(digits.replace(",", "")) * (2**20 if unit else 1) for digits, unit in stated}
        assert figures >= {getattr(limits, name) for name in names.split()}, row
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
