"""Packed rows arrive as the driver would give them one by one."""

import numpy as np
from sqlalchemy import select

from priorly.service.store import events
from priorly.service.store.events import Batch
from priorly.service.store.packing import fetch_records
from priorly.service.store.tables import ratings


def test_every_number_arrives_exactly(database):
    rng, query = np.random.default_rng(0), select(ratings)
    assert not len(fetch_records(database, query, {}))
    for values, times in (
        ([4, 5], [None, None]),
        ([3, 1], [1.7e9, -86_400]),
        (rng.uniform(1, 5, 50), rng.uniform(-1e9, 1.7e9, 50)),
    ):
        rows = [
            ("ann", f"{len(values)}-{times[0]}-{n}", value, at)
            for n, (value, at) in enumerate(zip(values, times, strict=True))
        ]
        with database.writing() as connection:
            events.write_ratings(connection, Batch.of(rows))
            plain = np.array(sorted(map(tuple, connection.execute(query))), float)
        packed = np.sort(fetch_records(database, query, {}), order="item")
        np.testing.assert_array_equal(np.array(packed.tolist()), plain)
