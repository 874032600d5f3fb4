"""A change to an item, and the bringing of its values into the form in which their features are stored."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from itertools import islice
from typing import Literal, NamedTuple, cast

from pydantic_core import to_json
from sqlalchemy import Connection

from priorly.model.data import FeatureType
from priorly.model.data.date_order import AmbiguousDates
from priorly.model.data.features import (
    FeatureConverter,
    FeatureTypeMismatch,
    Value,
    infer_kind,
    is_text,
    outgrows_labels,
)
from priorly.service import limits
from priorly.service.errors import Fault, Invalid
from priorly.service.store import features
from priorly.service.store.features import FeatureRow, TypedBy
from priorly.service.store.items import having

_SAMPLE = 1_000
"""The items whose stored labels help to decide whether a feature has become text."""


class Keep(Enum):
    """Marks a title that a change does not set, since None would remove it."""

    TITLE = "keep the title"


class Change(NamedTuple):
    """What to store for an item, already checked by `schemas.values`. A feature that is None is removed."""

    name: str
    title: str | Literal[Keep.TITLE] | None = Keep.TITLE
    features: Mapping[str, Value | None] = {}
    hidden: bool | None = None


def typed(
    connection: Connection, changes: Sequence[Change], kinds: Mapping[str, FeatureType], chosen: Collection[str]
) -> tuple[Sequence[Change], dict[str, FeatureRow]]:
    """The changes with each value in its stored form, and all features, the new ones having been declared."""
    values: dict[str, list[Value]] = defaultdict(list)
    for change in changes:
        for name, value in change.features.items():
            if value is not None:
                values[name].append(value)
    stored_features = _type_features(connection, values, kinds, chosen, changes)
    return _conformed(changes, values, stored_features), stored_features


def one_for_each_item(changes: Sequence[Change], *, replace: bool) -> dict[str, Change]:
    """By name, the change that does what all of that item's do in turn."""
    by_name = {change.name: change for change in changes}
    if len(by_name) < len(changes):
        by_name = {}
        for name, title, given, hidden in changes:
            earlier = by_name.get(name, Change(name))
            by_name[name] = Change(
                name,
                earlier.title if title is Keep.TITLE else title,
                given if replace else {**earlier.features, **given},
                earlier.hidden if hidden is None else hidden,
            )
    return by_name


def refusal(changes: Sequence[Change], faults: Sequence[Fault]) -> Invalid:
    """Each fault has the index of its change."""
    first = changes[faults[0].index or 0].name
    return Invalid(f"Item {first!r}: {faults[0].detail}.", list(faults[: limits.FAULTS_SHOWN]))


def filled(given: Mapping[str, Value | None]) -> dict[str, Value]:
    """Without the features that are None. Where there are none, it is the same mapping."""
    if None not in given.values():
        return cast(dict[str, Value], given)
    return {name: value for name, value in given.items() if value is not None}


def merge(held: Mapping[str, Value], given: Mapping[str, Value | None], owner: str = "an item") -> dict[str, Value]:
    """The features after a change, in which None removes one. Raises ValueError if they pass a limit."""
    merged = filled({**held, **given} if held else given)
    if len(merged) > limits.FEATURES_PER_ITEM:
        raise ValueError(f"{owner} has at most {limits.FEATURES_PER_ITEM} features, not {len(merged)}")
    if len(to_json(merged)) > limits.FEATURE_BYTES_PER_ITEM:
        raise ValueError(f"{owner}'s features take at most {limits.FEATURE_BYTES_PER_ITEM:,} bytes as JSON")
    return merged


def _type_features(
    connection: Connection,
    values: Mapping[str, list[Value]],
    kinds: Mapping[str, FeatureType],
    chosen: Collection[str],
    changes: Sequence[Change],
) -> dict[str, FeatureRow]:
    """Type the features that are new, and make text of labels that have grown long. Returns all that are known."""
    stored_features = features.every(connection)
    new = {
        name: kinds.get(name) or infer_kind(values.get(name, []))
        for name in {*values, *chosen}
        if not stored_features.get(name, FeatureRow()).is_typed
    }
    if new:
        stored_features = features.declare(connection, new)
    for name in sorted({*values, *chosen}):
        before = after = stored_features[name]
        if name in chosen:
            if features.holds_the_same(before.kind, kinds[name]):
                after = before._replace(kind=kinds[name], typed_by=TypedBy.CHOICE)
        elif name not in new and before.may_become_text and _has_become_text(connection, name, values[name], changes):
            after = before._replace(kind=FeatureType.TEXT)
        if after != before:
            features.adjust(connection, name, before, after)
    return stored_features


def _has_become_text(connection: Connection, name: str, values: Sequence[Value], changes: Sequence[Change]) -> bool:
    if not is_text(texts := {value for value in values if isinstance(value, str)}):
        return False
    replaced = {change.name for change in changes if name in change.features}
    sample = islice(having(connection, name, _SAMPLE), _SAMPLE)
    return outgrows_labels(texts, (str(item.features[name]) for item in sample if item.name not in replaced))


def _conformed(
    changes: Sequence[Change], values: Mapping[str, list[Value]], stored_features: Mapping[str, FeatureRow]
) -> Sequence[Change]:
    """The changes with each value in its stored form."""
    every = (FeatureConverter(name, stored_features[name].kind, given) for name, given in values.items())
    converters = {one.name: one for one in every if not _leaves_alone(one, values[one.name])}

    if not converters:
        return changes
    conformed, faults = [], []
    for index, change in enumerate(changes):
        given = dict(change.features)
        try:
            for name, value in change.features.items():
                if value is not None and name in converters:
                    given[name] = _conform(converters[name], value)
        except ValueError as error:
            faults.append(Fault(str(error), index, "features"))
        conformed.append(Change(change.name, change.title, given, change.hidden))
    if faults:
        raise refusal(changes, faults)
    return conformed


def _leaves_alone(converter: FeatureConverter, values: Sequence[Value]) -> bool:
    """Except among dates, one value of each Python type shows whether all are in their stored form."""
    examples = dict(zip(map(type, values), values, strict=True)).values()
    try:
        return converter.kind is not FeatureType.DATE and all(converter.conform(one) is one for one in examples)
    except ValueError:
        return False


def _conform(converter: FeatureConverter, value: Value) -> Value:
    try:
        return converter.conform(value)
    except AmbiguousDates as error:
        raise ValueError(f"in {converter.name!r}, the date {error}: write it as YYYY-MM-DD") from None
    except FeatureTypeMismatch as error:
        raise ValueError(
            f"{error}: convert it, or change the type with {features.how_to_retype(converter.name)}"
        ) from None
