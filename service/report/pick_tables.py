"""The figures and words of an evaluation on held-out picks, for the terminal and the page."""

from priorly.model.evaluation.picks import PickEvaluation, PickResult, PickTask
from priorly.service.report.tables import Figure, from_one

FIGURES = (
    Figure("hit_rate", "HR@10", ".4f", "The share of users whose very next pick is in their top 10.", from_one),
    Figure("recall", "Recall@10", ".4f", "Of all that a user went on to pick, the share in their top 10.", from_one),
    Figure("ndcg", "nDCG@10", ".4f", "How high those items come in it.", from_one),
    Figure(
        "pick_ratio",
        "Pick ratio",
        ".2f",
        "The next picks among the listed items, over the sum of their p_pick: 1 is true, and less is overconfident.",
    ),
    Figure("catalogue_coverage", "Catalogue", ".1%", "The share of all items that are in somebody's top 10."),
)


def tasks(evaluation: PickEvaluation) -> list[tuple[str, PickTask]]:
    return [("New items", evaluation.new_items), ("With repeats", evaluation.with_repeats)]


def results(task: PickTask) -> list[PickResult]:
    return [task.model, task.popular, task.repeats]


def caption(title: str, task: PickTask) -> str:
    return f"{title}, for {task.listed_users:,} users"


def summary(evaluation: PickEvaluation, split: str) -> str:
    return (
        f"Learnt from {evaluation.known_picks:,} ratings and interactions ({evaluation.users:,} users, "
        f"{evaluation.items:,} items) in {evaluation.cpu_seconds:.1f} CPU seconds. "
        f"Scored on {evaluation.held_out_picks:,}: {split}."
    )


def footnotes(evaluation: PickEvaluation) -> list[str]:
    return [
        f"Priorly's lists are those of `{evaluation.strategy}`: with seen=exclude for new items, and seen=include with "
        "repeats.",
        "Own repeats are the items that the user picked most often, as far as `seen` allows, then the most popular.",
    ]
