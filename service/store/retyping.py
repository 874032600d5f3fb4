"""Change or delete a feature in every item. Each needs a transaction that runs alone."""

from collections.abc import Callable

from sqlalchemy import Connection

from priorly.model.data import FeatureType
from priorly.model.data.date_order import AmbiguousDates, DateOrder
from priorly.model.data.feature_dates import read_dates
from priorly.model.data.features import FeatureConverter, Value, distinct_texts
from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.schemas.values import check_feature
from priorly.service.store import bare_items, features, item_changes, item_writes, items, user_features
from priorly.service.store.features import FeatureRow, TypedBy


def change(
    connection: Connection,
    name: str,
    *,
    kind: FeatureType | None = None,
    order: DateOrder | None = None,
    filter_only: bool | None = None,
) -> FeatureRow:
    """Set what is given, also for a feature that no item has yet. If any value does not convert, nothing changes."""
    after = before = features.every(connection).get(name, FeatureRow())
    if kind is not None:
        after = after._replace(kind=kind, typed_by=TypedBy.CHOICE)
    if filter_only is not None:
        after = after._replace(filter_only=filter_only)
    features.put(connection, name, after)
    if after.kind is not before.kind or after.filter_only != before.filter_only:
        convert = _converter(connection, name, after.kind, order) if after.kind is not before.kind else None
        _rewrite(connection, name, convert or (lambda value: value), not (before.filter_only and after.filter_only))
    if after.filter_only != before.filter_only and name in user_features.kinds(connection):
        features.retrain(connection)
    return after


def delete(connection: Connection, name: str) -> None:
    if feature := features.every(connection).get(name):
        left_bare = [item.id for item in items.having(connection, name) if len(item.features) == 1 and not item.title]
        _rewrite(connection, name, lambda value: None, not feature.filter_only)
        features.remove(connection, name)
        bare_items.recount(connection, left_bare)


def _converter(
    connection: Connection, name: str, kind: FeatureType, order: DateOrder | None
) -> Callable[[Value], Value | None]:
    texts: list[str] = []
    if kind is FeatureType.DATE:
        texts = distinct_texts(item.features[name] for item in items.having(connection, name))
        try:
            read_dates(texts, order)
        except AmbiguousDates as error:
            raise Invalid(
                f'The date {error}, so nothing was changed. Say which with "date_format": "day-first" or "month-first".'
            ) from None
    return FeatureConverter(name, kind, texts, order).convert


def _rewrite(connection: Connection, name: str, convert: Callable[[Value], Value | None], is_learnt: bool) -> None:
    """With `is_learnt`, each item gets a new edition, so that an unrated one is predicted from the new value."""

    def rewritten(item: items.ItemRow) -> items.ItemRow:
        try:
            value = convert(item.features[name])
            merged = item_changes.merge(item.features, {name: None if value is None else check_feature(value)})
        except ValueError as error:
            raise Invalid(
                f"Item {item.name!r} has {quoted(item.features[name])}, which does not convert: {error}. "
                "Nothing was changed. Mend or remove that value, and try again."
            ) from None
        return item._replace(features=merged, edition=item.edition + is_learnt)

    if item_writes.save(connection, map(rewritten, items.having(connection, name))) and is_learnt:
        features.retrain(connection)
