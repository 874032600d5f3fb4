"""The `priorly` command."""

from priorly.service.cli.app import main

__all__ = ["main"]
