"""Settings, from PRIORLY_* variables."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from priorly.service.durations import read_duration
from priorly.service.errors import Invalid

_SHORTEST_ADMIN_KEY = 16


def _origins(value: object) -> object:
    """As browsers send them: in lower case, and with no slash at the end."""
    if not isinstance(value, str):
        return value
    origins = [origin.lower().rstrip("/") for origin in value.replace(",", " ").split()]
    for origin in origins:
        if not re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[^/*]+", origin):
            raise ValueError(f"an origin is a scheme and a host, such as https://shop.example, not {origin!r}")
    return origins


def _path_prefix(value: str) -> str:
    prefix = f"/{value.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII) or prefix in ("/v1", "/assets"):
        raise ValueError("give a path such as /recs, and not one of Priorly's own")
    return prefix


Duration = Annotated[float, BeforeValidator(read_duration), Field(gt=0)]


class Settings(BaseSettings):
    """docs/settings.md describes each."""

    model_config = SettingsConfigDict(env_prefix="PRIORLY_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(default="sqlite:///priorly.db", repr=False)
    database_password_file: Path | None = None
    database_pool: int = Field(default=7, ge=3)
    database_schema: str | None = Field(default=None, pattern=r"^[a-z_][a-z0-9_]{0,62}$")
    admin_key: SecretStr | None = None
    admin_key_file: Path | None = None
    retrain_interval: Duration = 3600
    lease: Duration = 20
    keep_models: int = Field(default=3, ge=1)
    keep_models_for: Duration = 7 * 86400
    keep_interactions_for: Duration | None = None
    keep_impressions_for: Duration = 90 * 86400
    write_wait: Duration = 20
    work_timeout: Duration = 30
    client_timeout: Duration = 20
    public_rate_limit: int = Field(default=6_000, ge=0)
    token_rate_limit: int = Field(default=600, ge=0)
    cursor_lifetime: Duration = 3600
    max_in_flight: int = Field(default=1000, ge=1)
    cache_mb: int = Field(default=640, ge=0)
    model_cache: Path | None = None
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_origins)] = []
    path_prefix: Annotated[str, AfterValidator(_path_prefix)] = ""
    dask_scheduler: str | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @property
    def database_password(self) -> str | None:
        return _read_secret(self.database_password_file)

    @property
    def given_admin_key(self) -> str | None:
        return self.admin_key.get_secret_value().strip() if self.admin_key else _read_secret(self.admin_key_file)


def _read_secret(path: Path | None) -> str | None:
    return path.read_text().strip() if path else None


def _check_admin_key(settings: Settings) -> None:
    # Only `priorly serve` needs the key's file, and it reports one that cannot be read.
    with suppress(OSError):
        if (key := settings.given_admin_key) is not None and len(key) < _SHORTEST_ADMIN_KEY:
            source = "PRIORLY_ADMIN_KEY" if settings.admin_key else "PRIORLY_ADMIN_KEY_FILE"
            raise Invalid(
                f"The key in {source} is too easy to guess: it needs at least {_SHORTEST_ADMIN_KEY} characters, "
                f"and has {len(key)}. `openssl rand -hex 32` makes a good one."
            )


def load_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        causes = (
            f"PRIORLY_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise Invalid("; ".join(causes)) from None
    _check_admin_key(settings)
    return settings
