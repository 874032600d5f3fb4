"""`priorly evaluate`, as a real process on a real database."""

import csv
import json
import os
import pty
import re
import sqlite3
import subprocess
from contextlib import chdir, closing, suppress

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import paper
from priorly.model import sampling
from priorly.model.learners import LEARNERS
from priorly.service.cli.app import app
from priorly.service.errors import PriorlyError
from priorly.service.report.plots import Axis
from tests import shop
from tests.deployment import Deployment
from tests.model.learners.worlds import world

RATINGS = shop.ratings(120)
NAME = "<b>&amp;[red]é.csv"


def write(path, rows, fields=("user_id", "item_id", "rating", "rated_at")):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, fields, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def dump(deployment):
    with closing(sqlite3.connect(deployment.folder / "priorly.db")) as connection:
        return list(connection.iterdump())


def refusal(deployment, *arguments):
    """The error that the program would print. It runs in this process, to spare the imports."""
    with chdir(deployment.folder):
        done = CliRunner().invoke(app, ["evaluate", *arguments], env={"PRIORLY_DATABASE_URL": deployment.database_url})
    assert isinstance(done.exception, PriorlyError | OSError)
    assert not done.stdout
    return str(done.exception)


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    with Deployment(f"sqlite:///{folder}/priorly.db", folder) as deployment:
        deployment.run("import", write(folder / "ratings.csv", RATINGS), "--scale", "1:5")
        (folder / "items.json").write_text(json.dumps(shop.catalogue()))
        deployment.run("import-items", "items.json")
        deployment.before = dump(deployment)
        yield deployment


@pytest.fixture(scope="module")
def compared(stocked):
    """The JSON of a comparison on a file, whose page is report.html."""
    rows = [
        *RATINGS[::8],
        RATINGS[0],
        {"user_id": "stranger", "item_id": "noir-1", "rating": 4},
        {"user_id": 0, "item_id": "<script>", "rating": 3},
    ]
    write(stocked.folder / NAME, rows)
    return json.loads(stocked.run("evaluate", "--test", NAME, "--compare", "--json", "--report", "report.html").stdout)


def test_the_table_sets_the_model_beside_the_baseline(stocked):
    done = stocked.run("evaluate", "--quick")
    assert "Learnt from 2,160 ratings (120 users, 60 items). Scored on 240: a random 10%." in done.stdout
    model, baseline = map(
        float, next(line for line in done.stdout.splitlines() if line.startswith(" RMSE")).split()[1:]
    )
    assert model < 0.7 * baseline
    for words in ("NMAE", "Log loss", "Variance ratio", "Coverage", "nDCG@10", "Recall@10", "Catalogue", "most sure"):
        assert words in done.stdout
    assert not done.stderr


def test_a_terminal_is_shown_progress_and_the_json_stays_clean(stocked):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [stocked.program, "evaluate", "--quick", "--json", "--split", "time", "--share", "0.25"],
        env=stocked.env | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
        os.close(ours)
        found = json.load(process.stdout)
    assert b"Priorly: " in shown
    assert (found["split"], found["held_out_ratings"]) == ("each user's latest 25%", 600)


def test_a_files_ratings_are_scored_once_and_never_learnt_from(compared):
    assert (compared["known_ratings"], compared["held_out_ratings"]) == (2100, 302)
    assert compared["notes"] == [
        "Read the user from 'user_id', item from 'item_id', rating from 'rating', time from 'rated_at'.",
        "Stored too, and so left out of what was learnt from: 300 ratings.",
        "By users who are not stored: 1 rating.",
        "Of items that are not stored: 1 rating.",
        "Repeated, and scored once: 1 rating.",
    ]


def test_a_comparison_has_every_learner_and_calibration_where_there_is_a_variance(compared):
    assert [result["name"] for result in compared["learners"]] == [learner.name for learner in LEARNERS]
    for result in compared["learners"]:
        assert result["rmse"] < 0.8 * compared["baseline"]["rmse"]
        assert None not in (result["nmae"], result["ndcg"], result["cpu_seconds"])
        has_variance = result["name"].startswith(("Hierarchical", "Feature map", "Parametric"))
        assert (result["variance_ratio"] is not None) == has_variance


def test_nothing_is_stored_or_published(stocked, compared):
    assert dump(stocked) == stocked.before


def test_the_page_stands_alone_and_shows_the_figures_the_plots_and_names_as_text(stocked, compared, browser):
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    address = (stocked.folder / "report.html").as_uri()
    page.goto(address)
    assert requests == [address]
    assert NAME in page.inner_text("header")
    assert page.locator("b, script").count() == 0
    for result in (compared["model"], compared["baseline"], *compared["learners"]):
        row = page.locator("tr", has=page.get_by_role("rowheader", name=result["name"], exact=True))
        assert row.locator("td").first.inner_text() == f"{result['rmse']:.4f}"
    assert page.locator("svg").count() == 4
    assert page.locator("svg").first.locator(".model circle").count() == len(compared["model"]["by_confidence"])
    places = page.evaluate(
        "[...document.querySelectorAll('circle')].map(c => [c.cx.baseVal.value, c.cy.baseVal.value])"
    )
    assert all(50 < x < 480 and 0 < y < 280 for x, y in places)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()


@pytest.mark.parametrize(
    ("values", "options", "ticks"),
    [
        ([0.62, 1.17], {}, "0.6 0.7 0.8 0.9 1.0 1.1 1.2"),
        ([0.88, 1], {"percent": True}, "88% 90% 92% 94% 96% 98% 100%"),
        ([0, 2], {"whole": True}, "0 1 2"),
        ([0.9], {}, "0.9000 0.9002"),
        ([130, 950], {}, "0 200 400 600 800 1000"),
    ],
)
def test_an_axis_has_round_ticks_around_its_values(values, options, ticks):
    assert " ".join(tick.text for tick in Axis.around("", values, **options).ticks) == ticks


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--test", "ratings.csv", "--split", "time"], "goes with none of --split"),
        (["--share", "20"], "between 0 and 1"),
        (["--share", "0.001"], "too few ratings to evaluate: 2,398 to learn from and 2 to score"),
        (["--skip-bad"], "need --test FILE"),
        (["--report", "ratings.csv"], "ends in .html"),
        (["--report", "nowhere/report.html"], "no folder nowhere"),
        (["--test", "missing.csv"], "missing.csv"),
        (["--test", "ratings.csv"], "every stored rating"),
    ],
)
def test_a_mistake_gets_a_message_that_names_it(stocked, arguments, message):
    assert message in refusal(stocked, *arguments)


@pytest.mark.parametrize(
    ("change", "message"), [({"item_id": "7"}, "No item of odd.csv is stored"), ({"rating": 9}, "outside the scale")]
)
def test_a_file_that_does_not_fit_the_stored_ratings_is_refused(stocked, change, message):
    write(stocked.folder / "odd.csv", [row | change for row in RATINGS[:40]])
    error = refusal(stocked, "--test", "odd.csv")
    assert message in error
    assert "--scale" not in error


def test_an_empty_service_and_ratings_without_times_get_clear_errors(deployment):
    assert "no ratings or interactions to learn from" in refusal(deployment)
    deployment.run("import", write(deployment.folder / "bare.csv", RATINGS, ("user_id", "item_id", "rating")))
    assert "needs ratings with times" in refusal(deployment, "--split", "time")


@pytest.mark.parametrize(
    ("experiment", "counts", "learner"),
    [
        ("eachmovie", "2,128 ratings learnt from and 912 held out, by 80 users", "Hierarchical GP"),
        ("marlin", "4,720 ratings learnt from and 80 held out, by 80 users", "Max-margin factorisation"),
    ],
)
def test_the_published_experiments_split_a_file_as_they_state(tmp_path, experiment, counts, learner):
    ratings = world(users=80, items=60).ratings[:80]
    rows = [{"user_id": u, "item_id": i, "rating": rating} for (u, i), rating in np.ndenumerate(ratings)]
    file = write(tmp_path / "ratings.csv", rows, ("user_id", "item_id", "rating"))
    output = CliRunner().invoke(paper.app, [experiment, str(file), "--scale", "1:5"], catch_exceptions=False).stdout
    assert counts in output
    assert "MAE over 1.600" in output
    learnt, plain = (float(re.search(rf"{name} +(\S+)", output)[1]) for name in (learner, "User and item means"))
    assert learnt < plain


@pytest.mark.parametrize("flags", [[], ["--interactions"], ["--test", "held.csv"]])
def test_large_data_is_scored_on_a_sample_of_its_users(sqlite_deployment, monkeypatch, flags):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", len(RATINGS) // 2)
    monkeypatch.setattr(sampling, "SHARD_ROWS", len(RATINGS) // 5)
    monkeypatch.chdir(sqlite_deployment.folder)
    sqlite_deployment.run("import", write(sqlite_deployment.folder / "all.csv", RATINGS))
    write(sqlite_deployment.folder / "held.csv", RATINGS[::7])
    env = {"PRIORLY_DATABASE_URL": sqlite_deployment.database_url}
    found = json.loads(CliRunner().invoke(app, ["evaluate", "--quick", "--json", *flags], env=env).stdout)
    assert found["notes"][-1].startswith(f"The counts and scores are of a sample of {found['users']} of the 120 users")
    if "--test" in flags:
        outside = len(RATINGS[::7]) - found["held_out_ratings"]
        assert f"By users outside the sample, and not scored: {outside} ratings." in found["notes"]
