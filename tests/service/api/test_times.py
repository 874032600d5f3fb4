"""One reading of a time, in a body, in a query and through the client."""

import pytest

from priorly.service.client import Client
from priorly.service.client.errors import BadInput
from tests.shop import problem, rate


@pytest.mark.parametrize("form", [str, int])
def test_a_date_in_digits_is_that_date_or_is_refused(empty, form):
    assert rate(empty, "digits", "a", 4, rated_at=form(20240105))["rated_at"] == "2024-01-05T00:00:00Z"
    refused = problem(empty.put("/v1/users/digits/ratings/a", json={"rating": 4, "rated_at": form(2024)}), 422)
    assert "could be a date" in refused["detail"]
    with Client(str(empty.base_url), empty.headers["authorization"].split()[1]) as client:
        assert client.rate("digits", "b", 4, form(20240105120000)).rated_at.isoformat() == "2024-01-05T12:00:00+00:00"
        with pytest.raises(BadInput, match="could be a date"):
            client.add_ratings([{"user_id": "digits", "item_id": "c", "rating": 4, "rated_at": form(202401)}])


def test_a_query_reads_digits_in_the_same_way(shop):
    route = "/v1/users/0/predictions?item_id=noir-1&at="
    assert shop.call("GET", route + "20240105") == shop.call("GET", route + "2024-01-05")
    assert "could be a date" in problem(shop.get(route + "2024"), 422)["detail"]
