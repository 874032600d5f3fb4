"""What the client raises."""

from priorly.service.schemas.admin import Training
from priorly.service.schemas.base import Counts, Problem


class ClientError(Exception):
    """Any of the errors below."""


class BadInput(ClientError, ValueError):
    """The client refused something, and sent nothing."""


class Unreachable(ClientError):
    """No whole answer came. A write may have been stored all the same."""


class ApiError(ClientError):
    """The service refused. The message is its own, and `problem` has the rest."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem, self.status, self.type = problem, problem.status, problem.type

    def __str__(self) -> str:
        return self.problem.detail


class BatchError(ClientError):
    """A batch failed after its first parts had been stored. The failure itself is `__cause__`."""

    def __init__(self, stored: Counts, cause: str) -> None:
        super().__init__(stored, cause)
        self.stored = stored
        self.rows = stored.created + stored.updated + stored.unchanged
        """How many rows, from the first, are stored."""

    def __str__(self) -> str:
        return f"The first {self.rows:,} rows are stored, and then a part failed: {self.args[1]}"


class TrainingError(ClientError):
    """A training that was waited for failed, was cancelled, or has not ended in time."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.training = training

    def __str__(self) -> str:
        training = self.training
        if training.status.is_open:
            return f"Training {training.id} is still {training.status}. Is a worker running?"
        return f"Training {training.id} ended as {training.status}" + (f": {training.error}" if training.error else ".")
