import operator

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from priorly.model.data import FeatureType
from priorly.service.errors import Invalid
from priorly.service.serving.filters import Filters
from priorly.service.serving.view import build_view
from priorly.service.store import item_changes, item_writes, items, retyping

SIGNS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
LABELS = st.sampled_from(["a", "b", "a=b", "", "c d"])
FEATURES = st.fixed_dictionaries(
    {},
    optional={
        "n": st.none() | st.sampled_from([-1, 0, 2.5]),
        "w<x": st.none() | LABELS,
        "tags": st.lists(LABELS, max_size=2),
    },
)
CONDITION = (
    st.tuples(st.just("n"), st.sampled_from([*SIGNS, "!="]), st.sampled_from([0, 2.5, 7]))
    | st.tuples(st.just("w<x"), st.sampled_from([*SIGNS, "!="]), LABELS)
    | st.tuples(st.just("tags"), st.sampled_from(["=", "!="]), LABELS)
)
STEP = st.tuples(st.sampled_from("pqrs"), st.none() | FEATURES, st.lists(CONDITION, max_size=2))


def holds(features, name, sign, value):
    if sign == "!=":
        return not holds(features, name, "=", value)
    if name not in features:
        return False
    return value in features[name] if name == "tags" else SIGNS[sign](features[name], value)


@pytest.fixture
def stocked(database):
    with database.writing() as connection:
        item_writes.write(connection, [item_changes.Change("seed", features={"n": 1, "w<x": "a", "tags": ["a"]})])
    return database


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(STEP, max_size=8))
def test_a_view_kept_up_by_changes_filters_as_a_plain_scan_does(stocked, steps):
    filters, view = Filters(stocked), None
    for name, features, conditions in steps:
        with stocked.writing(alone=True) as connection:
            if features is None:
                item_writes.purge(connection, name)
            else:
                item_writes.write(connection, [item_changes.Change(name, "A title", features)])
            expected = {
                item.name for item in items.scan(connection) if all(holds(item.features, *c) for c in conditions)
            }
        view = build_view(stocked, None, view, 0)
        passes = filters.passing(view.catalogue, ["".join(map(str, condition)) for condition in conditions])
        assert sorted(view.catalogue.names[id_] for id_ in view.ids[view.listable & passes[view.ids]]) == sorted(
            expected
        )


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("n", "needs a name"),
        ("m=1", "n, tags, w<x"),
        ("n>many", "is a number"),
        ("n=nan", "is a number"),
        ("tags>a", "list"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(stocked, condition, cause):
    with pytest.raises(Invalid, match=cause):
        Filters(stocked).passing(build_view(stocked, None, None, 0).catalogue, [condition])


def test_a_request_that_began_before_a_change_of_type_is_answered_by_the_new_one(stocked):
    catalogue = build_view(stocked, None, None, 0).catalogue
    with stocked.writing(alone=True) as connection:
        retyping.change(connection, "n", kind=FeatureType.LABELS)
        retyping.delete(connection, "tags")
    assert Filters(stocked).passing(catalogue, ["n=1|x", "tags!=a"])[catalogue.ids["seed"]]


def test_spaces_around_the_sign_are_not_part_of_the_value(stocked):
    catalogue = build_view(stocked, None, None, 0).catalogue
    assert Filters(stocked).passing(catalogue, ["tags = a", "n >= 1"])[catalogue.ids["seed"]]
