"""Recommendations, similar items, and what to ask next."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Response

from priorly.service.api.answering import Answering
from priorly.service.api.dependencies import AnsweringDep, PathUser, needs
from priorly.service.api.parameters import PathId, json_body, query_model
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import (
    ListQuery,
    ListRequest,
    ManyLists,
    ManyListsRequest,
    NarrowedQuery,
    Questions,
    QuestionsQuery,
    RecommendationPage,
    SimilarItems,
    VisitorQuestions,
)
from priorly.service.schemas.ratings import ItemRating
from priorly.service.serving.responder import Responder

router = APIRouter(prefix="/v1", tags=["lists"])


async def _page(
    answering: Answering, query: ListQuery, users: Sequence[str], ratings: Sequence[ItemRating] = ()
) -> Response:
    """A page for stored users or, if there are none, for a visitor with these ratings."""

    def answer(responder: Responder) -> RecommendationPage:
        group = [responder.profile(user) for user in users] or [responder.visitor(ratings)]
        return responder.recommend(query, group, answering.caller.role, answering.runtime.settings.cursor_lifetime)

    return await answering.run(answer, query, users)


@router.get("/users/{user}/recommendations", response_model=RecommendationPage, dependencies=[needs(Role.READ)])
async def get_recommendations(
    user: PathUser, query: Annotated[ListQuery, query_model(ListQuery)], answering: AnsweringDep
) -> Response:
    """The best items that a user has not rated, each with its prediction."""
    return await _page(answering, query, [user])


@router.post("/recommendations", response_model=RecommendationPage, dependencies=[needs(Role.PUBLIC)])
async def post_recommendations(
    body: Annotated[ListRequest, json_body(ListRequest)], answering: AnsweringDep
) -> Response:
    """The same for a stored user, a visitor whose ratings come along, or a group. Nothing is stored.

    For a group, each entry has the prediction of the member who would like it least.
    `user_id` and `group` need the role `read`.
    """
    if users := list(dict.fromkeys(body.group or ([body.user_id] if body.user_id else []))):
        answering.caller.require(Role.READ)
    return await _page(answering, body, users, body.ratings or [])


@router.post("/recommendations/batch", response_model=ManyLists, dependencies=[needs(Role.READ)])
async def post_many_recommendations(
    body: Annotated[ManyListsRequest, json_body(ManyListsRequest)], answering: AnsweringDep
) -> Response:
    """A list for each of many users."""
    return await answering.run(lambda responder: responder.recommend_many(body), body, body.user_ids)


@router.get("/items/{item}/similar", response_model=SimilarItems, dependencies=[needs(Role.PUBLIC)])
async def get_similar(
    item: PathId, query: Annotated[NarrowedQuery, query_model(NarrowedQuery)], answering: AnsweringDep
) -> Response:
    """The items that those who like this one also like, and those who dislike it dislike."""
    return await answering.run(lambda responder: responder.similar(item, query, answering.caller.role), query)


@router.get("/users/{user}/questions", response_model=Questions, dependencies=[needs(Role.READ)])
async def get_questions(
    user: PathUser, query: Annotated[QuestionsQuery, query_model(QuestionsQuery)], answering: AnsweringDep
) -> Response:
    """Items that the user probably knows, and whose ratings would tell the most about the rest."""
    return await answering.run(lambda responder: responder.questions(query, responder.profile(user)), query, [user])


@router.post("/questions", response_model=Questions, dependencies=[needs(Role.PUBLIC)])
async def post_questions(
    body: Annotated[VisitorQuestions, json_body(VisitorQuestions)], answering: AnsweringDep
) -> Response:
    """The same for a visitor whose ratings come along. Nothing is stored."""
    return await answering.run(lambda responder: responder.questions(body, responder.visitor(body.ratings)), body)
