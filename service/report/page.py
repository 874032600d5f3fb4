"""An evaluation as one HTML page, which loads nothing and runs no script."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from priorly.model.evaluation import Evaluation, Result
from priorly.service.report import plots, tables


def render(evaluation: Evaluation, split: str, notes: Sequence[str]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    results = tables.results(evaluation)
    return environment.get_template("page.html").render(
        evaluation=evaluation,
        summary=tables.summary(evaluation, split),
        notes=notes,
        results=results,
        best={figure.field: _best(figure, results) for figure in tables.FIGURES},
        tables=tables,
        plots=plots,
    )


def _best(figure: tables.Figure, results: list[Result]) -> str | None:
    """The best entry of a column as it is shown, where there is more than one to choose from."""
    if figure.distance is None:
        return None
    given = [(figure.distance(value), figure.text(r)) for r in results if (value := figure.of(r)) is not None]
    return min(given)[1] if len(given) > 1 else None
