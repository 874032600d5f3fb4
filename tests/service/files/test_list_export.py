import csv
import io
import json

import polars as pl

from priorly.service.files.list_export import export_lists
from priorly.service.schemas.files import Format

FIGURES = {"rating": 4.25, "variance": 0.5, "noise_variance": 0.25, "low": 3.0, "high": 5.0, "p_like": 0.75}
ENTRIES = [
    {"user_id": "ann", "item_id": item, **FIGURES, "user_ratings": 2, "item_ratings": 9, "basis": "personal"}
    | {"title": title, "score": 1.5, "p_pick": 0.125}
    for item, title in (("007", "=1+1"), ("b", None))
]
LISTS = [
    {"list_id": "a1", "variant": "plain", "recommendations": entries, "notes": [], "user_id": user}
    for user, entries in (("ann", ENTRIES), ("bo", []))
]


def exported(format):
    return b"".join(export_lists(([each] for each in LISTS), 7, format))


def test_json_lines_has_a_line_for_each_user_with_the_models_version():
    lines = exported(Format.JSONL).decode().splitlines()
    assert lines == [json.dumps({"model_version": 7, **each}, separators=(",", ":")) for each in LISTS]


def test_a_table_has_a_ranked_row_for_each_entry_and_csv_escapes_formulas():
    rows = pl.read_parquet(exported(Format.PARQUET)).to_dicts()
    of_list = {"list_id": "a1", "variant": "plain", "features": None}
    assert rows == [entry | of_list | {"rank": rank} for rank, entry in enumerate(ENTRIES, 1)]
    rows = csv.DictReader(io.StringIO(exported(Format.CSV).decode()))
    assert [(row["rank"], row["item_id"], row["title"]) for row in rows] == [("1", "007", "'=1+1"), ("2", "b", "")]
