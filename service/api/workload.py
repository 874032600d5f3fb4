"""Where an answer is worked out, by an estimate of its cost.

The unit of cost is about the time that it takes to read one stored rating, or to make one prediction.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import assert_never

from priorly.model.data import Strategy
from priorly.model.data.events import RECENT_INTERACTIONS
from priorly.service import limits
from priorly.service.errors import TooCostly
from priorly.service.schemas.lists import (
    AudienceQuery,
    ListQuery,
    ListRequest,
    ManyListsRequest,
    NarrowedQuery,
    QuestionsQuery,
    RowsRequest,
    VisitorQuestions,
)
from priorly.service.schemas.predictions import ExplanationQuery, PairBatch, PredictionQuery
from priorly.service.serving.cursors import stays_inline
from priorly.service.serving.responder import Responder
from priorly.service.serving.view import View
from priorly.service.store.state import UserRevision

type ModelRequest = (
    ListQuery
    | RowsRequest
    | ManyListsRequest
    | NarrowedQuery
    | AudienceQuery
    | PredictionQuery
    | PairBatch
    | ExplanationQuery
)
"""The schemas of the requests that the model answers."""

_SMALL = 600
"""Below this cost, handing the work to a thread would take as long as doing it."""
_LARGE = 3_000
"""From this cost on, the work would hold up the small reads that wait behind it."""
_SHORT_PAGE, _SHORT_HISTORY = 200, 1_000
_ITEMS_SCORED_PER_UNIT = 200
_LIST_ENTRY, _QUESTION, _LIST_IN_BATCH = 4, 20, 100


class RunOn(Enum):
    EVENT_LOOP = auto()
    LISTS = auto()
    READS = auto()
    LARGE_READS = auto()


def choose_executor(
    request: ModelRequest, user_rows: Sequence[int], items: int, *, local_database: bool, has_model: bool = True
) -> RunOn:
    """`user_rows` has each named user's number of ratings and interactions, and `items` is the catalogue's size.

    Only a database within the process is read from the event loop, which must never wait for the network.
    With no model, a list may have to count the stored picks.
    """
    visitor_rows = 0
    if isinstance(request, ListRequest | RowsRequest | VisitorQuestions):
        visitor_rows = len(request.ratings or ()) + len(request.interactions)
    scoring = max(1, len(user_rows)) * items // _ITEMS_SCORED_PER_UNIT
    cost = sum(user_rows) + visitor_rows + scoring + _cost_of_entries(request)
    for options in request.rows if isinstance(request, RowsRequest) else [request]:
        if getattr(options, "max_variance", None):  # The search may have to predict every item.
            cost += items
    if cost < _SMALL and local_database and has_model and _is_predictable(request):
        return RunOn.EVENT_LOOP
    return RunOn.READS if cost < _LARGE else RunOn.LARGE_READS


def is_in_memory(query: ListQuery, view: View) -> bool:
    """Whether a stored user's list, with its scenario's options, is quick to plan and to show, with no query."""
    if query.features or query.not_shown_for or query.candidates is not None or query.pin or query.cap:
        return False
    if query.n + len(query.exclude) > _SHORT_PAGE or (query.cursor and not stays_inline(query.cursor)):
        return False
    return all(view.has_passing(where) for where in (query.where, *(rule.where for rule in query.boost)) if where)


def is_quick_to_read(responder: Responder, user: str) -> bool:
    """Whether the user's history has been read already, or is short and in a database within the process."""
    revision = responder.revisions.get(user)
    is_short = revision is None or revision.ratings + revision.interactions <= _SHORT_HISTORY
    return user in responder.read_ahead or (is_short and responder.database.dialect.in_process)


def check_size(request: ModelRequest, users: Sequence[UserRevision]) -> None:
    """Refuse a request whose users' histories, or a group's posteriors, would take too much memory together."""
    ratings = sum(user.ratings for user in users)
    rows = ratings + sum(min(user.interactions, RECENT_INTERACTIONS) for user in users)
    if rows > limits.STORED_ROWS_PER_CALL:
        raise TooCostly(
            f"These users have {rows:,} ratings and recent interactions, and one call reads at most "
            f"{limits.STORED_ROWS_PER_CALL:,}. Name fewer at once."
        )
    if getattr(request, "group", None) and ratings > limits.GROUP_RATINGS:
        raise TooCostly(f"A group's members have at most {limits.GROUP_RATINGS:,} ratings in all, not {ratings:,}.")


def _cost_of_entries(request: ModelRequest) -> int:
    match request:
        case ListQuery():
            return _LIST_ENTRY * request.n
        case RowsRequest():
            return sum(_LIST_IN_BATCH + _LIST_ENTRY * row.n for row in request.rows)
        case ManyListsRequest():
            return (_LIST_IN_BATCH + request.n) * len(request.user_ids)
        case QuestionsQuery():
            return _QUESTION * request.n
        case NarrowedQuery() | ExplanationQuery():
            return request.n
        case AudienceQuery():
            return _LARGE
        case PredictionQuery():
            return len(request.item_id) or request.limit
        case PairBatch():
            return len(request.pairs)
        case _:
            assert_never(request)


def _is_predictable(request: ModelRequest) -> bool:
    """Whether the estimate can be relied on. A filter, a cursor, reasons or a search may take much longer."""
    if isinstance(request, ListQuery):
        is_narrowed = request.where or request.cursor or request.diversity or request.max_variance
        has_rules = request.boost or request.cap or request.features or request.not_shown_for
        return request.strategy is Strategy.BEST and not is_narrowed and not has_rules
    return isinstance(request, PredictionQuery | PairBatch)
