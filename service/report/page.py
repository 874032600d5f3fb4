"""An evaluation as one HTML page, which loads nothing and runs no script."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from priorly.model.evaluation import Evaluation, PickEvaluation
from priorly.service.report import pick_tables, plots, tables


def render(evaluation: Evaluation | PickEvaluation, split: str, notes: Sequence[str]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template, words = (
        ("picks.html", pick_tables) if isinstance(evaluation, PickEvaluation) else ("ratings.html", tables)
    )
    return environment.get_template(template).render(
        evaluation=evaluation, summary=words.summary(evaluation, split), notes=notes, tables=words, plots=plots
    )
