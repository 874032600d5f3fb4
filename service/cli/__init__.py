"""The `priorly` command."""

from priorly.service.cli.start import main

__all__ = ["main"]
