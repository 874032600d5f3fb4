"""Scenarios, and the results of their experiments."""

from typing import Annotated

from fastapi import APIRouter, Query

from priorly.service.api.dependencies import RuntimeDep, TransactionsDep, ViewDep, needs
from priorly.service.api.parameters import PathId, json_body
from priorly.service.scenarios.results import results
from priorly.service.scenarios.saved import decode_variants, encode_variants
from priorly.service.schemas.enums import Role
from priorly.service.schemas.scenarios import ExperimentResults, ResultsQuery, Scenario, ScenarioChange, Scenarios
from priorly.service.serving.listing import spec_of
from priorly.service.store import scenarios

router = APIRouter(prefix="/v1/admin", tags=["scenarios"])


def _shown(row: scenarios.ScenarioRow) -> Scenario:
    return Scenario.model_validate({"name": row.name, "variants": decode_variants(row), "changed_at": row.changed_at})


@router.get("/scenarios", dependencies=[needs(Role.ADMIN)])
async def list_scenarios(transactions: TransactionsDep) -> Scenarios:
    """Every scenario, by name."""
    return Scenarios(scenarios=[_shown(row) for row in await transactions.read(scenarios.every)])


@router.put("/scenarios/{name}", dependencies=[needs(Role.ADMIN)])
async def put_scenario(
    name: PathId, body: Annotated[ScenarioChange, json_body(ScenarioChange)], view: ViewDep, runtime: RuntimeDep
) -> Scenario:
    """Save options under a name. They count from the next request on, and any change starts the results again."""
    variants = body.as_variants()
    # A condition that cannot be tested is refused here, and not on every page of the site.
    for variant in variants:
        await runtime.executors.reads.run(view.recommender.select, spec_of(variant.options, variant.options.n))
    encoded = encode_variants(variants)
    return _shown(await runtime.transactions.write(lambda connection: scenarios.put(connection, name, encoded)))


@router.get("/scenarios/{name}", dependencies=[needs(Role.ADMIN)])
async def get_scenario(name: PathId, transactions: TransactionsDep) -> Scenario:
    """One scenario, with every option of its variants."""
    return _shown(await transactions.read(scenarios.get, name))


@router.delete("/scenarios/{name}", status_code=204, dependencies=[needs(Role.ADMIN)])
async def delete_scenario(name: PathId, transactions: TransactionsDep) -> None:
    """Requests that name it are refused from then on. It may be repeated."""
    await transactions.write(lambda connection: scenarios.remove(connection, name))


@router.get("/scenarios/{name}/results", dependencies=[needs(Role.ADMIN)])
async def get_results(name: PathId, query: Annotated[ResultsQuery, Query()], runtime: RuntimeDep) -> ExperimentResults:
    """How each variant has done since the variants last changed. It may be looked at as often as you like."""

    def work() -> ExperimentResults:
        with runtime.database.snapshot() as connection:
            return results(connection, name, query.goal)

    return await runtime.executors.large_reads.run(work)
