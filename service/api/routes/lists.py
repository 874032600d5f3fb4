"""Recommendations, similar items, and what to ask next."""

from typing import Annotated

from fastapi import APIRouter, Response

from priorly.model.recommender import Profile
from priorly.service.api.answering import Answering
from priorly.service.api.dependencies import AboutUser, AnsweringDep, about_user, needs
from priorly.service.api.parameters import PathId, json_body, query_model
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import (
    AudienceQuery,
    ItemAudience,
    ListQuery,
    ListRequest,
    ManyLists,
    ManyListsRequest,
    Questions,
    QuestionsQuery,
    RecommendationPage,
    Rows,
    RowsRequest,
    SimilarItems,
    SimilarQuery,
    VisitorQuestions,
    Whom,
)
from priorly.service.schemas.wire import QuestionsJson, RecommendationPageJson, RowsJson
from priorly.service.serving.pages import Page
from priorly.service.serving.responder import Responder

router = APIRouter(prefix="/v1", tags=["lists"])


def _group(responder: Responder, whom: Whom, at: float | None) -> tuple[list[Profile], float | None]:
    """Whom a body asks for, and the time that their lists are for."""
    if whom.group:
        return [responder.profile(user) for user in dict.fromkeys(whom.group)], at
    user, at = responder.with_session(whom, at)
    return [user], at


def _named(answering: Answering, *users: str | None) -> list[str]:
    """The stored users that a request names outside its path, which a public key may not, and a token only its own."""
    if named := list(dict.fromkeys(user for user in users if user is not None)):
        answering.caller.require_for(named, Role.READ)
    return named


@router.get("/users/{user}/recommendations", response_model=RecommendationPage)
async def get_recommendations(asked: Annotated[AboutUser[ListQuery], about_user(ListQuery)]) -> Response:
    """The best items that a user has not seen, each with its prediction."""
    return await asked.answering.page(asked.query, asked.user)


@router.post("/recommendations", response_model=RecommendationPage, dependencies=[needs(Role.PUBLIC)])
async def post_recommendations(
    body: Annotated[ListRequest, json_body(ListRequest)], answering: AnsweringDep
) -> Response:
    """The same for a stored user, a visitor whose ratings and interactions come along, or a group. Nothing is stored.

    For a group, each entry has the prediction of the member who would like it least.
    `user_id` and `group` need the role `read`.
    """
    users = _named(answering, body.user_id, *(body.group or ()))
    if body.user_id is not None and not body.interactions:
        return await answering.page(body, body.user_id)

    def answer(responder: Responder) -> RecommendationPageJson:
        page = Page(answering.listing(responder), body, users or [None], has_session=not body.group)
        ranked = page.recall() or page.compute(*_group(responder, body, body.at))
        return page.answer(ranked, answering.runtime.settings.cursor_lifetime)

    return await answering.run(answer, body, users)


@router.post("/recommendations/rows", response_model=Rows, dependencies=[needs(Role.PUBLIC)])
async def post_rows(body: Annotated[RowsRequest, json_body(RowsRequest)], answering: AnsweringDep) -> Response:
    """A whole page of lists, with no item twice. `user_id` and `group` need the role `read`."""
    users = _named(answering, body.user_id, *(body.group or ()))

    def answer(responder: Responder) -> RowsJson:
        group, at = _group(responder, body, body.at)
        return answering.listing(responder).rows(body.model_copy(update={"at": at}), group)

    return await answering.run(answer, body, users)


@router.post("/recommendations/batch", response_model=ManyLists, dependencies=[needs(Role.READ)])
async def post_many_recommendations(
    body: Annotated[ManyListsRequest, json_body(ManyListsRequest)], answering: AnsweringDep
) -> Response:
    """A list for each of many users."""
    return await answering.run(lambda responder: answering.listing(responder).batch(body), body, body.user_ids)


@router.get("/items/{item}/similar", response_model=SimilarItems, dependencies=[needs(Role.PUBLIC)])
async def get_similar(
    item: PathId, query: Annotated[SimilarQuery, query_model(SimilarQuery)], answering: AnsweringDep
) -> Response:
    """The items most like this one. `user_id` needs the role `read`."""
    users = _named(answering, query.user_id)
    return await answering.run(lambda responder: responder.similar(item, query, answering.caller.role), query, users)


@router.get("/items/{item}/audience", response_model=ItemAudience, dependencies=[needs(Role.WRITE)])
async def get_audience(
    item: PathId, query: Annotated[AudienceQuery, query_model(AudienceQuery)], answering: AnsweringDep
) -> Response:
    """The users who would most want an item, of those who have neither seen nor dismissed it."""
    return await answering.run(lambda responder: responder.audience(item, query, answering.caller.role), query)


@router.get("/users/{user}/questions", response_model=Questions)
async def get_questions(asked: Annotated[AboutUser[QuestionsQuery], about_user(QuestionsQuery)]) -> Response:
    """Items that the user probably knows, and whose ratings would tell the most about the rest."""
    user, query, answering = asked
    return await answering.run(lambda responder: responder.questions(query, responder.profile(user)), query, [user])


@router.post("/questions", response_model=Questions, dependencies=[needs(Role.PUBLIC)])
async def post_questions(
    body: Annotated[VisitorQuestions, json_body(VisitorQuestions)], answering: AnsweringDep
) -> Response:
    """The same for a visitor whose ratings and interactions come along. Nothing is stored.

    `user_id` needs the role `read`.
    """

    def answer(responder: Responder) -> QuestionsJson:
        return responder.questions(body, *responder.with_session(body))

    return await answering.run(answer, body, _named(answering, body.user_id))
