"""The routes for administering the service."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Unpack

from pydantic import BaseModel

from priorly.model.data.files import atomic_write
from priorly.service.client.encoding import Row, path, without_none
from priorly.service.client.errors import BadInput, TrainingError
from priorly.service.client.options import ItemFileOptions, PreviewOptions, RatingFileOptions, UserFileOptions
from priorly.service.client.transport import Transport
from priorly.service.schemas.admin import (
    Key,
    Keys,
    Models,
    NewKey,
    Scale,
    ServiceStatus,
    StoredModel,
    Training,
    TrainingPage,
)
from priorly.service.schemas.enums import Role, Status
from priorly.service.schemas.files import FilePreview, Format, ItemsImported, RatingsImported, UsersImported
from priorly.service.schemas.items import Feature
from priorly.service.schemas.ratings import User, UserPage
from priorly.service.schemas.scenarios import ExperimentResults, Goal, Scenario, Scenarios

type File = str | os.PathLike[str]

_SCENARIO = "/v1/admin/scenarios/{}"
_POLL = 0.25


class Admin:
    """`client.admin`. All of it needs an admin key, but for `metrics`, which a metrics key may read too."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._call, self._send, self._pages = transport.call, transport.send, transport.pages

    def status(self) -> ServiceStatus:
        return self._call(ServiceStatus, "GET", "/v1/admin/status")

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._send("GET", "/metrics").text

    def users(self) -> Iterator[User]:
        for page in self._pages(UserPage, "/v1/users"):
            yield from page.users

    def set_scale(self, low: float, high: float) -> Scale:
        return self._call(Scale, "PUT", "/v1/admin/scale", body=without_none({"low": low, "high": high}))

    def set_filter_only(self, feature: str, filter_only: bool = True) -> Feature:
        """Keep the model from learning from a feature, such as a price, or let it again."""
        return self._call(Feature, "PATCH", path("/v1/admin/features/{}", feature), body={"filter_only": filter_only})

    def set_feature_type(self, feature: str, type: str, *, date_format: str | None = None) -> Feature:
        """Make a feature a number, date, label, labels or text, and convert its stored values."""
        body = without_none({"type": type, "date_format": date_format})
        return self._call(Feature, "PATCH", path("/v1/admin/features/{}", feature), body=body, wait_forever=True)

    def delete_feature(self, feature: str) -> None:
        """Remove a feature from every item."""
        self._send("DELETE", path("/v1/admin/features/{}", feature), wait_forever=True)

    # Trainings and models

    def train(self, *, quick: bool = False, timeout: float | None = 3600) -> Training:
        """Ask the worker to train, and return once the new model is live."""
        return self.wait(self.start_training(quick=quick).id, timeout=timeout)

    def start_training(self, *, quick: bool = False) -> Training:
        return self._call(Training, "POST", "/v1/admin/trainings", body={"quick": quick}, idempotent=False)

    def wait(self, training_id: int, *, timeout: float | None = 3600) -> Training:
        """Raises `TrainingError` unless it succeeds within `timeout` seconds. Giving up does not cancel it."""
        started = time.monotonic()
        while (training := self.training(training_id)).status is not Status.SUCCEEDED:
            if not training.status.is_open or (timeout is not None and time.monotonic() - started >= timeout):
                raise TrainingError(training)
            time.sleep(_POLL)
        return training

    def training(self, training_id: int) -> Training:
        return self._call(Training, "GET", path("/v1/admin/trainings/{}", training_id))

    def trainings(self) -> Iterator[Training]:
        """Newest first."""
        for page in self._pages(TrainingPage, "/v1/admin/trainings"):
            yield from page.trainings

    def cancel_training(self, training_id: int) -> Training:
        return self._call(Training, "POST", path("/v1/admin/trainings/{}/cancel", training_id))

    def models(self) -> list[StoredModel]:
        return self._call(Models, "GET", "/v1/admin/models").models

    def roll_back(self, version: int | None = None) -> StoredModel:
        """Make a kept model live: unless given, the one before the live one."""
        body = without_none({"version": version})
        return self._call(StoredModel, "POST", "/v1/admin/rollback", body=body, idempotent=version is not None)

    # Scenarios

    def put_scenario(self, name: str, options: Row | None = None, *, variants: Iterable[Row] | None = None) -> Scenario:
        """Save a list's `options`, or `variants` with a `name`, a `share` and `options` each."""
        body = without_none({"options": options, "variants": variants})
        return self._call(Scenario, "PUT", path(_SCENARIO, name), body=body)

    def scenario(self, name: str) -> Scenario:
        return self._call(Scenario, "GET", path(_SCENARIO, name))

    def scenarios(self) -> list[Scenario]:
        return self._call(Scenarios, "GET", "/v1/admin/scenarios").scenarios

    def delete_scenario(self, name: str) -> None:
        self._send("DELETE", path(_SCENARIO, name))

    def results(self, name: str, goal: Goal = "consumed") -> ExperimentResults:
        """How each variant has done since the variants last changed."""
        return self._call(
            ExperimentResults, "GET", path(_SCENARIO + "/results", name), query={"goal": goal}, wait_forever=True
        )

    # Keys

    def create_key(self, role: Role | str, name: str | None = None, *, rate_limit: int | None = None) -> NewKey:
        return self._call(
            NewKey,
            "POST",
            "/v1/admin/keys",
            body=without_none({"role": role, "name": name, "rate_limit": rate_limit}),
            idempotent=False,
        )

    def set_rate_limit(self, key_id: int, rate_limit: int | None) -> Key:
        """Requests a minute. 0 is no limit, and None the default of the key's role."""
        return self._call(Key, "PATCH", f"/v1/admin/keys/{key_id}", body={"rate_limit": rate_limit})

    def api_keys(self) -> list[Key]:
        return self._call(Keys, "GET", "/v1/admin/keys").keys

    def revoke_key(self, key_id: int) -> None:
        self._send("DELETE", path("/v1/admin/keys/{}", key_id), idempotent=False)

    # Files

    def import_ratings(
        self, file: File | bytes, *, bad_rows: File | None = None, **options: Unpack[RatingFileOptions]
    ) -> RatingsImported:
        """Upload a file, by its path or as bytes. However large, it is stored whole or not at all.

        `bad_rows` is a CSV file to write every bad row to. For that the file is sent twice.
        """
        return self._import(RatingsImported, "ratings", file, bad_rows, dict(options))

    def import_items(
        self, file: File | bytes, *, bad_rows: File | None = None, **options: Unpack[ItemFileOptions]
    ) -> ItemsImported:
        return self._import(ItemsImported, "items", file, bad_rows, dict(options))

    def import_users(
        self, file: File | bytes, *, bad_rows: File | None = None, **options: Unpack[UserFileOptions]
    ) -> UsersImported:
        return self._import(UsersImported, "users", file, bad_rows, dict(options))

    def preview_import(self, file: File | bytes, **options: Unpack[PreviewOptions]) -> FilePreview:
        """What a file holds, and how each of its columns would be read. Nothing is stored."""
        return self._import(FilePreview, "preview", file, None, dict(options))

    def export_ratings(self, file: File, format: Format | str | None = None) -> None:
        """Download the ratings and interactions, in the format of the file's ending unless one is given."""
        self._export("ratings", Path(file), format)

    def export_items(self, file: File, format: Format | str | None = None) -> None:
        self._export("items", Path(file), format)

    def export_users(self, file: File, format: Format | str | None = None) -> None:
        self._export("users", Path(file), format)

    def _import[Answer: BaseModel](
        self, answer: type[Answer], what: str, file: File | bytes, bad_rows: File | None, query: dict[str, Any]
    ) -> Answer:
        if bad_rows and not isinstance(file, bytes) and Path(bad_rows).resolve() == Path(file).resolve():
            raise BadInput("`bad_rows` would overwrite the file to import. Give it another name.")
        query["filename"] = None if isinstance(file, bytes) else Path(file).name
        with ExitStack() as opened:

            def content() -> bytes | IO[bytes]:
                return file if isinstance(file, bytes) else opened.enter_context(Path(file).open("rb"))

            route = f"/v1/admin/imports/{what}"
            if bad_rows:
                listed = self._send("POST", f"{route}/bad-rows", query=query, content=content, wait_forever=True)
                with atomic_write(Path(bad_rows)) as output:
                    output.write(listed.content)
            return self._call(answer, "POST", route, query=query, content=content, wait_forever=True)

    def _export(self, what: str, file: Path, format: Format | str | None) -> None:
        """A download that breaks off leaves no half of a file, and an earlier one as it was."""
        format = format or file.suffix.lower().removeprefix(".")
        if format not in tuple(Format):
            raise BadInput(f"An export is one of {', '.join(Format)}: end the file's name so, or give `format`.")
        with (
            atomic_write(file) as output,
            self._transport.download(f"/v1/admin/exports/{what}", format=format) as pieces,
        ):
            output.writelines(pieces)
