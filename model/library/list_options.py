"""The options of the library's lists, which have the API's names and forms."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, TypedDict

from priorly.model.data import ModelError, Seen, Strategy
from priorly.model.data.answers import LARGEST_BOOST
from priorly.model.data.ids import Id
from priorly.model.library import answers, arguments
from priorly.model.library.frames import read_ids
from priorly.model.library.items import ItemTable
from priorly.model.lists.answers import RankedItems
from priorly.model.lists.spec import BoostRule, CapRule, ListSpec, PinRule, Where


class ListWarning(UserWarning):
    """What the API would give as one of a list's `notes`."""


class ListKeywords(TypedDict, total=False):
    strategy: Strategy | str
    seen: Seen | str
    where: Where
    candidates: Iterable[Id] | None
    exclude: Iterable[Id]
    diversity: float
    max_variance: float | None
    seed: int | None
    boost: Iterable[Mapping[str, Any]]
    pin: Iterable[Mapping[str, Any]]
    cap: Iterable[Mapping[str, Any]]
    min_ratings: int
    features: Sequence[str]
    similar_to: Id


def list_spec(options: Mapping[str, Any]) -> ListSpec:
    if unknown := options.keys() - {"n", *ListKeywords.__annotations__}:
        raise ModelError(f"A list has no option {min(unknown)!r}. It has n, {', '.join(ListKeywords.__annotations__)}.")
    get = options.get
    return replace(
        arguments.spec(get("n", 10), get("where", ()), get("exclude", ())),
        candidates=None if get("candidates") is None else read_ids(options["candidates"], "item"),
        strategy=arguments.one_of(Strategy, get("strategy", "best"), "A strategy"),
        seen=arguments.one_of(Seen, get("seen", "exclude"), "`seen`"),
        diversity=get("diversity", 0.0),
        max_variance=get("max_variance"),
        seed=get("seed"),
        boost=[_boost(*rule) for rule in _rules(options, "boost", BoostRule._fields)],
        pin=[
            PinRule(read_ids([item], "item")[0], _count(place, "place"))
            for item, place in _rules(options, "pin", PinRule._fields)
        ],
        cap=[CapRule(name, _count(most, "most")) for name, most in _rules(options, "cap", CapRule._fields)],
        min_ratings=_count(get("min_ratings", 0), "min_ratings", least=0),
        similar_to=None if get("similar_to") is None else read_ids([options["similar_to"]], "item")[0],
    )


def listed_with(ranked: RankedItems, items: ItemTable, features: Sequence[str] | None) -> answers.Listed:
    """The list's columns, with the named features. Its notes become warnings."""
    for note in ranked.notes:
        warnings.warn(note, ListWarning, stacklevel=2)
    columns = answers.listed(ranked)
    if features:
        names = [features] if isinstance(features, str) else features
        held = (items.features[row] for row in ranked.predicted.rows.tolist())
        columns["features"] = [{name: item[name] for name in names if name in item} for item in held]
    return columns


def _rules(options: Mapping[str, Any], option: str, fields: Sequence[str]) -> list[list[Any]]:
    rules = list(options.get(option, ()))
    if not all(isinstance(rule, Mapping) and rule.keys() == set(fields) for rule in rules):
        raise ModelError(f"`{option}` is a list of dicts, each with the keys {' and '.join(fields)}.")
    return [[rule[field] for field in fields] for rule in rules]


def _boost(where: Where, by: Any) -> BoostRule:
    if not isinstance(by, Real) or not 1 / LARGEST_BOOST <= float(by) <= LARGEST_BOOST:
        raise ModelError(f"A boost's `by` is from {1 / LARGEST_BOOST:g} to {LARGEST_BOOST:g}, not {by!r}.")
    return BoostRule(arguments.spec(0, where, ()).where, float(by))


def _count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"`{name}` is a whole number from {least} on, not {value!r}.")
    return int(value)
