"""The `priorly` command, with a dependency added to every route, and a log line for each query of the revisions."""

import logging
from importlib.metadata import entry_points

from fastapi import Depends, Request

from priorly.service.api import app, revisions
from priorly.service.errors import Conflict

read_revisions = revisions.read_revisions


async def refuse_on_request(request: Request):
    if "x-refuse" in request.headers:
        raise Conflict("The added dependency ran.")


def logged_read(database, users):
    if app.logs.request_id.get():
        logging.getLogger("priorly.test").info("revisions of %s", list(users))
    return read_revisions(database, users)


if __name__ == "__main__":
    for resource in app._RESOURCES:
        for route in resource.router.routes:
            route.dependencies.append(Depends(refuse_on_request))
    revisions.read_revisions = logged_read
    entry_points(group="console_scripts")["priorly"].load()()
