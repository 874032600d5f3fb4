"""`priorly evaluate` on a shop with no ratings."""

import json

from tests.model.shops import grocery_log


def test_interactions_alone_are_evaluated_by_time_in_tables_json_and_a_page(sqlite_deployment):
    deployment, log = sqlite_deployment, grocery_log()
    rows = [dict(zip(log, row, strict=True)) for row in zip(*log.values(), strict=True)]
    deployment.serve("--no-worker").call("POST", "/v1/interactions", {"interactions": rows})

    found = json.loads(deployment.run("evaluate", "--quick", "--json", "--report", "page.html").stdout)
    assert (found["split"], found["strategy"]) == ("the latest 10%", "best")
    assert found["known_picks"] + found["held_out_picks"] == len(rows)
    page = (deployment.folder / "page.html").read_text()
    assert f"{found['with_repeats']['repeats']['ndcg']:.4f}" in page
    assert page.count("<svg") == 2

    printed = deployment.run("evaluate", "--quick", "--split", "random", "--strategy", "popular").stdout
    assert all(words in printed for words in ("a random 10%", "`popular`", "Own repeats", "HR@10"))
    assert "no ratings" in deployment.run("evaluate", "--compare", check=False).stderr
