"""Measure lists on your own ratings: the figures of docs/lists.md.

python benchmarks/lists.py TRAIN TEST --scale 1:5 [--items ITEMS] [--users USERS] [--measure lists questions ...]

The files are read as `priorly import` reads them. TEST holds ratings that are not in TRAIN.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import linalg, sparse

from priorly.model.data import (
    Bools,
    Dataset,
    History,
    InteractionKind,
    Interactions,
    Ints,
    Ratings,
    Strategy,
    packed_pairs,
    pair_keys,
)
from priorly.model.data.cases import LONG_AFTER, Case, cases
from priorly.model.evaluation.list_metrics import lists_of, score_lists, unseen
from priorly.model.lists import questions, rank
from priorly.model.model import Model
from priorly.model.numerics.top import OUT, top
from priorly.model.picks.training import train_pick_model
from priorly.model.ratings.training import train_rating_model
from priorly.model.training import train
from priorly.service.files.importing import import_items, import_ratings
from priorly.service.files.options import ImportOptions
from priorly.service.files.user_files import import_users
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.store.dataset import DatasetSnapshot, load

EASE_ITEMS = 5000
EASE_PENALTIES = (100, 200, 400, 800)
GROUPS, GROUP_SIZE = 1500, 3
ANSWERS = (5, 10)
MOST_QUESTIONS = 200
MOST_NEWCOMERS = 500


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    held_out: Ratings

    @classmethod
    def read(
        cls, train_file: Path, test_file: Path, items_file: Path | None, scale: str, users_file: Path | None = None
    ) -> Split:
        with (
            tempfile.TemporaryDirectory() as folder,
            Database.open(Settings(database_url=f"sqlite:///{folder}/lists.db")) as database,
        ):

            def with_ratings(path: Path) -> tuple[DatasetSnapshot, list[str]]:
                with path.open("rb") as file:
                    import_ratings(database, file, path.name, ImportOptions(scale=scale))
                with database.reading() as connection:
                    return (snapshot := load(connection)), snapshot.user_names(connection)

            for path, store in ((items_file, import_items), (users_file, import_users)):
                if path:
                    with path.open("rb") as file:
                        store(database, file, path.name, ImportOptions())
            (first, first_users), (both, all_users) = with_ratings(train_file), with_ratings(test_file)
        ratings, trained = both.dataset.ratings, first.dataset.ratings
        users = np.searchsorted(all_users, first_users)[trained.users]
        items = np.searchsorted(both.item_names, first.item_names)[trained.items]
        held = ~np.isin(pair_keys(ratings), packed_pairs(users, items))
        return cls(replace(both.dataset, ratings=ratings[~held]), ratings[held])

    @cached_property
    def model(self) -> Model:
        return train(self.dataset)

    @cached_property
    def users(self) -> list[Case]:
        return list(cases(self.dataset.ratings, self.held_out, self.dataset.interactions))

    @property
    def size(self) -> int:
        return len(self.dataset.features)

    def report(self, label: str, lists: Callable[[Case], Ints], more: str = "") -> None:
        scores = score_lists(lists, self.users, self.dataset.scale, self.size)
        print(
            f"{label:34} nDCG@10 {scores.ndcg or 0:.4f}  recall {scores.recall or 0:.4f}  "
            f"disliked {scores.disliked_hits or 0:.3f}  items {scores.items_reached}{more}",
            flush=True,
        )


def measure_lists(split: Split) -> None:
    """The default list, against popularity and against plain EASE at several penalties."""
    split.report("best", lists_of(split.model))
    split.report("popular", lists_of(split.model, strategy=Strategy.POPULAR))
    ratings = split.dataset.ratings
    _measure_ease(split, ratings, "all ratings")
    _measure_ease(split, ratings[ratings.values >= split.dataset.scale.liked], "likes")


def _measure_ease(split: Split, ratings: Ratings, name: str) -> None:
    counts = np.bincount(ratings.items, minlength=split.size)
    columns = np.argsort(-counts, kind="stable")[:EASE_ITEMS]
    picked = sparse.csr_array((np.ones(len(ratings), np.float32), (ratings.users, ratings.items)))
    picked.resize(picked.shape[0], split.size)
    gram = (picked[:, columns].T @ picked[:, columns]).toarray()
    weights = np.zeros((split.size, len(columns)), np.float32)
    least = ratings.values.min()

    def listed(case: Case) -> Ints:
        scores = 1e-9 * counts
        scores[columns] += weights[case.history.items[case.history.values >= least]].sum(axis=0)
        return top(np.where(unseen(case.history, split.size), scores, OUT), 10)

    for penalty in EASE_PENALTIES:
        precision = linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32), assume_a="pos")
        weights[columns] = -precision / precision.diagonal()
        split.report(f"EASE on {name}, penalty {penalty}", listed)


def measure_strategies(split: Split) -> None:
    model = split.model
    for strategy in (one for one in Strategy if one is not Strategy.TRENDING):
        lists = {case.user: lists_of(model, strategy=strategy)(case) for case in split.users}
        new = np.mean(model.picks.counts[np.concatenate(list(lists.values()))] == 0)
        split.report(strategy, lambda case, lists=lists: lists[case.user], f"  never picked {new:.3f}")
    for diversity in (0, 0.3, 0.5, 0.7, 1):
        lists = {case.user: lists_of(model, diversity=diversity)(case) for case in split.users}
        alike = np.mean(
            [model.ratings.correlation.among(items)[np.triu_indices(len(items), 1)].mean() for items in lists.values()]
        )
        split.report(f"diversity {diversity}", lambda case, lists=lists: lists[case.user], f"  correlation {alike:.3f}")


def measure_groups(split: Split) -> None:
    """Random groups: what the members thought of the group's list, and of the first member's own."""
    model, scale, rng = split.model, split.dataset.scale, np.random.default_rng(0)
    verdicts: dict[str, list[float]] = {"the group's list": [], "one member's list": []}
    for _ in range(GROUPS):
        group = [split.users[place] for place in rng.choice(len(split.users), GROUP_SIZE, replace=False)]
        allowed = np.all([unseen(case.history, split.size) for case in group], axis=0)
        tastes = [model.ratings.posterior(case.history) for case in group]
        for ratings, heard in zip(verdicts.values(), (tastes, tastes[:1]), strict=True):
            items = rank(model, heard, allowed, 10, at=LONG_AFTER).items
            for case in group:
                ratings += list(case.held_out.values[np.isin(case.held_out.items, items)])
    for label, ratings in verdicts.items():
        liked = np.sum(np.array(ratings) >= scale.liked) / (GROUPS * GROUP_SIZE)
        disliked = np.mean(np.array(ratings) <= scale.low + scale.high - scale.liked)
        print(f"{label:34} liked items a member {liked:.3f}  disliked {disliked:.3f}", flush=True)


def measure_interactions(split: Split) -> None:
    """Four fifths of the ratings lose their value, or are dropped. Either way their items stay out of the lists."""
    ratings = split.dataset.ratings
    kept = np.random.default_rng(0).random(len(ratings)) < 0.2
    lost = ratings[~kept]
    split.report("all ratings", lists_of(split.model))
    for label, touched in (
        (
            "a fifth rated, the rest touched",
            Interactions(lost.users, lost.items, np.full(len(lost), InteractionKind.VIEWED), lost.times),
        ),
        ("a fifth rated, the rest dropped", Interactions()),
    ):
        model = train(replace(split.dataset, ratings=ratings[kept], interactions=touched))
        histories = {case.user: case.history for case in cases(ratings[kept], split.held_out, touched)}

        def listed(case: Case, model: Model = model, histories: dict[int, History] = histories) -> Ints:
            tastes = [model.ratings.posterior(histories[case.user])]
            return rank(model, tastes, unseen(case.history, split.size), 10, at=case.at).items

        split.report(label, listed)


def measure_questions(split: Split) -> None:
    """Newcomers, left out of training, answer a question if TRAIN has their rating. The error is on TEST."""
    rng, ratings = np.random.default_rng(0), split.dataset.ratings
    able = [case for case in split.users if len(case.history.items) >= 2 * max(ANSWERS)]
    newcomers = [able[place] for place in rng.permutation(len(able))[: min(len(able) // 4, MOST_NEWCOMERS)]]
    others = ratings[~np.isin(ratings.users, [case.user for case in newcomers])]
    model = train(replace(split.dataset, ratings=others, interactions=Interactions()))

    def chosen(history: History, allowed: Bools) -> Ints:
        return questions(model, model.ratings.posterior(history), allowed, 10)[0]

    def popular(history: History, allowed: Bools) -> Ints:
        return top(np.where(allowed, model.picks.popularity(), OUT), 10)

    for label, ask in (("questions", chosen), ("popular items", popular)):
        interviews = [_interview(case, ask, split.size) for case in newcomers]
        for answers in (0, *ANSWERS):
            squares = [
                np.mean((_predicted(model, case, answered[:answers]) - case.held_out.values) ** 2, axis=1)
                for case, (answered, _) in zip(newcomers, interviews, strict=True)
            ]
            calibrated, gaussian = np.sqrt(np.mean(squares, axis=0))
            asked = np.median([[0, *counts, MOST_QUESTIONS][min(answers, len(counts) + 1)] for _, counts in interviews])
            print(
                f"{label:20} {answers:2} answers    RMSE {calibrated:.4f}  of the Gaussian mean {gaussian:.4f}"
                f"  median asked {asked:g}"
            )


def _interview(case: Case, ask: Callable[[History, Bools], Ints], size: int) -> tuple[list[int], list[int]]:
    """The places in the user's history of their answers, and how many questions had been asked by each."""
    known = {item: place for place, item in enumerate(case.history.items)}
    allowed = np.ones(size, bool)
    allowed[case.held_out.items] = False
    answered: list[int] = []
    counts: list[int] = []
    asked = 0
    while len(answered) < max(ANSWERS) and asked < MOST_QUESTIONS and allowed.any():
        for item in ask(_history(case, answered), allowed):
            allowed[item], asked = False, asked + 1
            if item in known:
                answered.append(known[item])
                counts.append(asked)
                break
    return answered, counts


def _history(case: Case, places: Sequence[int]) -> History:
    return History(case.history.items[list(places)], case.history.values[list(places)], np.full(len(places), np.nan))


def _predicted(model: Model, case: Case, places: Sequence[int]) -> np.ndarray:
    """The calibrated ratings, and the Gaussian means held within the scale."""
    posterior, scale = model.ratings.posterior(_history(case, places)), model.ratings.scale
    means = posterior.means(LONG_AFTER, case.held_out.items).clip(scale.low, scale.high)
    return np.array([posterior.predict(case.held_out.items, LONG_AFTER).rating, means])


def measure_features(split: Split) -> None:
    """A third of the users are left out of training, and then come with their features and a few of their ratings."""
    rng, dataset = np.random.default_rng(0), split.dataset
    if not dataset.user_features:
        return
    newcomers = [split.users[place] for place in rng.permutation(len(split.users))[: len(split.users) // 3]]
    others = dataset.ratings[~np.isin(dataset.ratings.users, [case.user for case in newcomers])]
    model, orders = train(replace(dataset, ratings=others)), [rng.permutation(len(c.history.items)) for c in newcomers]
    for known in (0, 1, 5, 20):
        for label, features in (("without", {}), ("with", dataset.user_features)):
            cut = [
                replace(case, history=replace(_history(case, order[:known]), features=features.get(case.user, {})))
                for case, order in zip(newcomers, orders, strict=True)
            ]
            predicted = [model.ratings.posterior(case.history).predict(case.held_out.items, case.at) for case in cut]
            errors = [
                np.mean((one.rating - case.held_out.values) ** 2) for one, case in zip(predicted, cut, strict=True)
            ]
            rated = {case.user: unseen(case.history, split.size) for case in newcomers}

            def listed(case: Case, rated: dict[int, Bools] = rated) -> Ints:
                return rank(model, [model.ratings.posterior(case.history)], rated[case.user], 10, at=case.at).items

            ndcg = score_lists(listed, cut, dataset.scale, split.size).ndcg
            print(f"{known:2} ratings, {label:7} features    RMSE {np.sqrt(np.mean(errors)):.4f}  nDCG@10 {ndcg:.4f}")


def measure_shilling(split: Split) -> None:
    """Thirty new accounts give the top rating to an obscure, poorly rated item, and to ten popular ones as cover."""
    rng, dataset, ratings = np.random.default_rng(0), split.dataset, split.dataset.ratings
    counts, sums = (np.bincount(ratings.items, weights, split.size) for weights in (None, ratings.values))
    is_poor = sums < counts * (dataset.scale.low + dataset.scale.high) / 2 * 0.85
    target = int(np.where(is_poor, np.abs(counts - 14), np.inf).argmin())
    items = np.concatenate([[*rng.choice(np.argsort(-counts)[:30], 10, replace=False), target] for _ in range(30)])
    users, latest = ratings.users.max() + 1 + np.arange(len(items)) // 11, np.fmax.reduce(ratings.times)
    fake = Ratings(users, items, np.full(len(items), dataset.scale.high), latest + np.arange(len(items)))
    both = Ratings(*(np.append(a, b).astype(a.dtype) for a, b in zip(astuple(ratings), astuple(fake), strict=True)))
    attacked = replace(dataset, ratings=both)
    undefended = Model(train_rating_model(attacked), train_pick_model(attacked))
    print(f"The item has {counts[target]:.0f} ratings, with a mean of {sums[target] / counts[target]:.1f}.")
    for label, model in (("all ratings learnt from", undefended), ("as trained", train(attacked))):
        lists = lists_of(model)
        shares = (
            np.mean([target in lists(replace(case, at=at)) for case in split.users])
            for at in (latest + 3600, LONG_AFTER)
        )
        print("{:34} in {:.1%} of top-10s an hour later, and in {:.1%} long after".format(label, *shares), flush=True)


MEASURES = {
    "lists": measure_lists,
    "strategies": measure_strategies,
    "groups": measure_groups,
    "interactions": measure_interactions,
    "questions": measure_questions,
    "features": measure_features,
    "shilling": measure_shilling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--scale", required=True, metavar="LOW:HIGH")
    parser.add_argument("--items", type=Path)
    parser.add_argument("--users", type=Path)
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=list(MEASURES))
    arguments = parser.parse_args()
    split = Split.read(arguments.train, arguments.test, arguments.items, arguments.scale, arguments.users)
    for name in arguments.measure:
        print(f"\n{name}")
        MEASURES[name](split)


if __name__ == "__main__":
    main()
