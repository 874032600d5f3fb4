"""The `priorly` command, with a dependency added to every route, and a log line for each query of the revisions."""

import logging
from importlib.metadata import entry_points

from fastapi import APIRouter, Depends, Request

from priorly.service import logs
from priorly.service.api import revisions
from priorly.service.errors import Conflict

read_revisions, add_api_route = revisions.read_revisions, APIRouter.add_api_route


async def refuse_on_request(request: Request):
    if "x-refuse" in request.headers:
        raise Conflict("The added dependency ran.")


def logged_read(database, users):
    if logs.request_id.get():
        logging.getLogger("priorly.test").info("revisions of %s", list(users))
    return read_revisions(database, users)


def add_with_dependency(router, *arguments, dependencies=None, **options):
    add_api_route(router, *arguments, dependencies=[*(dependencies or ()), Depends(refuse_on_request)], **options)


if __name__ == "__main__":
    APIRouter.add_api_route = add_with_dependency
    revisions.read_revisions = logged_read
    entry_points(group="console_scripts")["priorly"].load()()
