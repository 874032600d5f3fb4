import pytest

from priorly.model.training import train
from tests.model import shops


@pytest.fixture(scope="session")
def camps():
    return train(shops.two_camps())


@pytest.fixture(scope="session")
def aisle_data():
    return shops.aisles()


@pytest.fixture(scope="session")
def aisles(aisle_data):
    return train(aisle_data)
