import pytest

from priorly.service.schemas import lists, predictions, wire


@pytest.mark.parametrize("name", [name for name in vars(wire) if name.endswith("Json")])
def test_what_the_service_builds_has_the_fields_of_its_schema(name):
    schema = (vars(predictions) | vars(lists))[name.removesuffix("Json")]
    assert set(getattr(wire, name).__annotations__) == set(schema.model_fields)


def test_a_number_past_64_bits_is_written_whole():
    assert wire.to_json({"barcode": 10**25}) == b'{"barcode":1' + b"0" * 25 + b"}"
