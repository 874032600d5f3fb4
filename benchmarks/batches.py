"""Batches, a home page and the heaviest user, beside another installation of Priorly, such as the last release."""

import csv
import json
import random
from collections import Counter
from pathlib import Path

from benchmarks.harness import DataFolder, cost_of, median_seconds, print_table
from tests.deployment import PROGRAM


def _measure(data: DataFolder, program: Path) -> dict[str, float]:
    """Median seconds, with nothing kept between requests."""
    with (data.folder / "train.csv").open(newline="") as file:
        counts = Counter(row["user_id"] for row in csv.DictReader(file))
    rng, [(heaviest, most)] = random.Random(0), counts.most_common(1)
    spread = rng.sample(list(counts), min(10_000, len(counts)))
    items = [row["item_id"] for row in rng.choices(data.test, k=10_000)]

    def pairs(users: list[str]) -> dict[str, object]:
        return {"pairs": [{"user_id": users[place % len(users)], "item_id": item} for place, item in enumerate(items)]}

    requests = {
        "10,000 predictions for 600 users": ("/v1/predictions", pairs(spread[:600]), 7),
        f"10,000 predictions for {len(spread):,} users": ("/v1/predictions", pairs(spread), 3),
        f"A top-10 for the heaviest user, with {most:,} ratings": ("/v1/recommendations", {"user_id": heaviest}, 7),
        "A top-10 for one user": ("/v1/recommendations", {"user_id": spread[0]}, 41),
        "Three rows of ten for that user": (
            "/v1/recommendations/rows",
            {"user_id": spread[0], "rows": [{}, {}, {}]},
            41,
        ),
        "The same, of which one is `popular`": (
            "/v1/recommendations/rows",
            {"user_id": spread[0], "rows": [{}, {}, {"strategy": "popular"}]},
            41,
        ),
    }
    with data.imported(program=program) as deployment:
        deployment.run("train")
        found = {"`priorly recommend --all`": cost_of(deployment, "recommend", "--all", "-o", "lists.jsonl").seconds}
        server = deployment.serve("--no-worker", cache_mb=0)
        for name, (path, body, times) in requests.items():
            if server.post(path, content=(text := json.dumps(body))).is_success:
                found[name] = median_seconds(lambda _, path=path, text=text: server.post(path, content=text), times)
    return found


def run(data: DataFolder, other: Path | None) -> None:
    ours, theirs = _measure(data, PROGRAM), _measure(data, other) if other else {}
    rows = [
        (
            name,
            f"{1000 * seconds:,.1f}",
            *([f"{1000 * theirs[name]:,.1f}", f"{theirs[name] / seconds:.1f}"] if name in theirs else ["", ""]),
        )
        for name, seconds in ours.items()
    ]
    print_table("Batches, on SQLite", ["Work", "Milliseconds", "The other installation", "Times as fast"], rows)
