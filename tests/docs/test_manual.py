"""The manual's lists are complete, and what it names and links to exists."""

import re

import pytest
from typer.main import get_command

from priorly.service import limits
from priorly.service.cli.app import app
from priorly.service.client import Client
from priorly.service.client.admin import Admin
from priorly.service.errors import PriorlyError
from priorly.service.settings import Settings
from tests.docs.pages import PAGES, ROOT, page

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


def test_the_python_reference_lists_exactly_the_methods_of_the_client():
    table = re.search(r"\| For \| Methods \|.*?\n\n", page("docs/python-reference.md"), re.DOTALL)[0]
    methods = {
        prefix + name for prefix, owner in (("", Client), ("admin.", Admin)) for name in vars(owner) if name[0] != "_"
    }
    assert set(re.findall(r"`([\w.]+)`", table)) == methods - {"close"}


def test_every_command_and_option_that_is_named_exists_and_every_command_is_named():
    commands, named = get_command(app).commands, set()
    for path in PAGES:
        for name, rest in re.findall(r"(?:^|`)priorly ([a-z][\w-]*)([^`#|\n]*)", path.read_text(), re.MULTILINE):
            named.add(name)
            command = commands[name]
            if name == "keys" and rest.strip():
                command = command.commands[rest.split()[0]]
            known = {option for parameter in command.params for option in parameter.opts}
            assert set(re.findall(r"--[\w-]+", rest)) <= known, (path.name, name, rest)
    assert named == set(commands)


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
