"""Seeded properties of reading: what is written reads back, and what is damaged is refused without a traceback."""

import contextlib
import copy
import datetime
import json

import openpyxl
import pandas as pd
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import uplift_assets as ua
from tests.test_files import CLEAN, TEXT, WRITERS, study_for
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.tables import Source, read_table
from uplift_assets.warehouse.database import open_warehouse
from uplift_assets.warehouse.resources import Allowance

FIELDS = [Field("unit", "id", "id", ""), Field("outcome:y", "y", "number", ""), Field("day", "day", "date", "")]
IDS = st.from_regex(r"[0-9#'\";,a-zя中]{0,5}[0-9x]", fullmatch=True).filter(lambda text: ",0" not in text)
NUMBERS = st.one_of(
    st.integers(-9999, 9999).map(lambda n: n / 1000), st.floats(-1e13, 1e13).map(lambda x: float(f"{x:.14g}"))
)
TABLES = st.lists(st.tuples(IDS, NUMBERS, st.dates(datetime.date(1990, 1, 1), datetime.date(2090, 1, 1))), max_size=8)


def write_xlsx(frame, path):
    book = openpyxl.Workbook()
    for cells in [list(frame), *frame.to_numpy().tolist()]:
        book.active.append(cells)
    book.save(path)


FORMS = {
    "t.parquet": pd.DataFrame.to_parquet,
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-8-sig"),
    "t.txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16", quoting=1),
    "t.jsonl": lambda frame, path: path.write_text(
        "\n".join(map(json.dumps, frame.astype({"day": str}).to_dict("records")))
    ),
    "t.xlsx": write_xlsx,
}


@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=25)
@given(rows=TABLES)
def test_a_table_reads_back_the_same(name, rows, tmp_path):
    rows = [("first", 0.5, datetime.date(2026, 1, 1)), *rows]  # 0.5 shows the decimal mark
    FORMS[name](pd.DataFrame(rows, columns=["id", "y", "day"]), tmp_path / name)
    study = ua.Study.load(study_for())
    with open_warehouse(Allowance.of(study.resources)) as warehouse:
        table = read_table(warehouse, study, Source("t", [str(tmp_path / name)]), FIELDS)
        assert not table.faults
        assert warehouse.rows(f"from {table.view}") == rows


EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=4)), min_size=1, max_size=3)


def damaged(content, edits):
    for place, removed, added in edits:
        at = int(place * len(content))
        content = content[:at] + added + content[at + (removed if removed % 2 else len(added)) :]
    return content


def is_result_or_refusal(*arguments):
    with contextlib.suppress(ua.InputError):
        return "rows" in str(ua.evaluate(*arguments))
    return True


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.csv.gz", "t.jsonl", "t.xlsx"])
@settings(max_examples=40)
@given(edits=EDITS)
def test_a_damaged_file_never_gives_a_traceback(name, edits, tmp_path):
    path = tmp_path / name
    WRITERS.get(name, lambda path: path.write_text(TEXT))(path)
    path.write_bytes(damaged(path.read_bytes(), edits))
    assert is_result_or_refusal(study_for(path))


@settings(max_examples=60)
@given(EDITS)
def test_a_damaged_study_file_never_gives_a_traceback(tmp_path, edits):
    (tmp_path / "s.toml").write_bytes(damaged(tomli_w.dumps(study_for()).encode(), edits))
    assert is_result_or_refusal(tmp_path / "s.toml", CLEAN)


SETTINGS = [
    (section, key)
    for section in ("data", "cost", "decision", "estimate", "checks")
    for key in ua.Study.model_fields[section].annotation.model_fields
] + [("models", "m")]
WORDS = st.sampled_from([*CLEAN, "", "on", "off", "m", "all", "{arm}", "%", "'", "client", "ipw", "matched", "flat"])
SCALARS = st.one_of(WORDS, WORDS, st.sampled_from([0, 1, -1, 0.5, 30, 1e300, float("nan"), True]))
VALUES = st.one_of(SCALARS, SCALARS, st.lists(SCALARS, max_size=2), st.dictionaries(WORDS, SCALARS, max_size=2))


@settings(max_examples=400)
@given(st.sampled_from(SETTINGS), VALUES)
def test_any_setting_with_any_value_never_gives_a_traceback(setting, value):
    study = copy.deepcopy(study_for())
    study.setdefault(setting[0], {})[setting[1]] = value
    assert is_result_or_refusal(study, CLEAN)
