"""A typed client of the HTTP API. docs/python.md shows how to use it."""

from priorly.service.client.client import Client
from priorly.service.client.errors import ApiError, BadInput, BatchError, ClientError, TrainingError, Unreachable

__all__ = ["ApiError", "BadInput", "BatchError", "Client", "ClientError", "TrainingError", "Unreachable"]
