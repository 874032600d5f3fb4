"""An experiment's results. They are worked out when asked for, so a click may be stored before its list."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from priorly.model.data.times import DAY
from priorly.model.numerics.cancellation import checkpoint
from priorly.service import limits
from priorly.service.scenarios import evidence
from priorly.service.scenarios.saved import decode_variants
from priorly.service.schemas.scenarios import ExperimentResults, Goal, VariantResult
from priorly.service.store import goals, impressions, scenarios
from priorly.service.store.goals import GoalEvent
from priorly.service.store.impressions import Impression


def results(snapshot: Connection, name: str, goal: Goal) -> ExperimentResults:
    scenario = scenarios.get(snapshot, name)
    variants, since = decode_variants(scenario), scenario.changed_at - limits.CLOCK_SKEW
    counts, reached = impressions.count_by_variant(snapshot, scenario.revision, since), Counter[int]()
    for events in goals.scan(snapshot, goal, since):
        checkpoint()
        # An interaction may name a list of any age, but one from before `since` is not this experiment's.
        for user, shown in impressions.of_users(snapshot, list(events), since - DAY).items():
            if first := next((one for one in shown if one.revision == scenario.revision), None):
                # After a merge, a user's later lists are likelier to be of the variant with the larger share. Counting
                # only those of their first variant would make that one win.
                reached[first.variant] += any(one.revision == first.revision for one in _credited(events[user], shown))
    found = []
    for number, variant in enumerate(variants):
        users, lists = counts.get(number, (0, 0))
        low, high = evidence.interval(reached[number], users)
        rate = reached[number] / max(users, 1)
        found.append(VariantResult(name=variant.name, users=users, lists=lists, rate=rate, low=low, high=high))
    best = evidence.winner(
        [reached[number] for number in range(len(found))], [one.users for one in found], [one.share for one in variants]
    )
    winner = None if best is None else variants[best].name
    return ExperimentResults.model_validate(
        {"goal": goal, "since": scenario.changed_at, "winner": winner, "variants": found}
    )


def _credited(events: Sequence[GoalEvent], shown: Sequence[Impression]) -> Iterator[Impression]:
    """For each event, the list that showed its item: the one that it names, or else the latest within a day."""
    wanted, by_item = {event.item for event in events}, defaultdict(list)
    for impression in reversed(shown):
        for item in wanted.intersection(impression.items.tolist()):
            by_item[item].append(impression)
    for event in events:
        named = (one for one in by_item[event.item] if one.list_id == event.list_id)
        recent = (one for one in by_item[event.item] if 0 <= event.at - one.at <= DAY)
        if credited := next(named, None) or next(recent, None):
            yield credited
