"""Where a guess could change a result, the file gives the right values or a message that names the cause."""

import io
import os
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import uplift_assets as ua
from tests.helpers import estimate, one_arm_study, refusal
from uplift_assets.files.decoding import as_text
from uplift_assets.inputs.fields import trial_fields
from uplift_assets.inputs.rows import join_predictions, own_sources, read_rows
from uplift_assets.inputs.tables import Source
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.warehouse.database import open_warehouse
from uplift_assets.warehouse.resources import Allowance

MAY_1, MAY_2 = date(2026, 5, 1), date(2026, 5, 2)
Y, TAU = '"outcome:y"', '"prediction:m:y:"'
SCORED = {"path": "scores", "uplift": {"y": "tau"}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def read(columns, source, dates=ALL_DATES, model=None, **data):
    """Those columns of the validated rows, sorted."""
    study = ua.Study.load(one_arm_study(data, model))
    source = Source("data.path", [source]) if isinstance(source, str) else Source("The frame", frame=source)
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        read_rows(warehouse, study, source, dates)
        rows = warehouse.rows(f"select {columns} from trial_rows order by all")
    return [row[0] if len(row) == 1 else row for row in rows]


def refused(*arguments, **keywords):
    with pytest.raises(ua.InputError) as caught:
        read("1", *arguments, **keywords)
    return str(caught.value)


def two_rows(**columns):
    return pd.DataFrame({"arm": ["off", "on"], "y": [1.0, 2.0], "tau": 0.5} | columns)


@pytest.mark.parametrize(
    ("delimiter", "y", "tau", "decimal", "expected"),
    [
        (";", ["2.500", "40"], "0.75", None, "Set data.decimal"),  # another column settles nothing
        (";", ["2.500", "40"], "0.75", ",", [40, 2500]),
        (";", ["2.500", "40"], "0,75", ".", [2.5, 40]),
        ("\t", ["2,500", "40"], "0,75", None, "Set data.decimal"),
        (";", ["2.500", "0,5"], "1", None, [0.5, 2500]),
        (";", ["2.500", "1.200.000"], "1", None, [2500, 1_200_000]),
        (";", ["2.500", "0.125"], "1", None, [0.125, 2.5]),
        (";", [" 2.500 ", "(1.250)"], "1", ",", [-1250, 2500]),
        (";", ["2,500", "12,34"], "1", ".", "disagrees with data.decimal"),
        (";", ["2.500", "12.34"], "1", ",", "disagrees with data.decimal"),
        (";", ["2.500 ", "40"], "1", None, "Set data.decimal"),
        (";", ["2.500", "0.5", "0,5"], "1", None, "both decimal points and commas"),
        (",", ["2.500", "3.125"], "1", None, [2.5, 3.125]),
        (",", ["2.500", "0.125"], "1", ",", [0.125, 2.5]),  # the setting is for another file
        (",", ["2.500", "3.125"], "1", ",", "disagrees with data.decimal"),
        (",", ["2.500", "950"], "1", None, "Set data.decimal"),
        (",", ["2.500", "950"], "1", ",", [950, 2500]),
        (",", ["2.500", "3.125"], '"0,5"', None, "Set data.decimal"),
        (",", ['"2,500"', "40"], "0.5", None, "Set data.decimal"),
    ],
)
def test_number_marks(delimiter, y, tau, decimal, expected):
    rows = [["arm", "y", "tau"], *([arm, cell, tau] for arm, cell in zip(["off", "on", "on"], y, strict=False))]
    write("t.csv", "\n".join(map(delimiter.join, rows)))
    if isinstance(expected, str):
        assert expected in refused("t.csv", decimal=decimal)
    else:
        assert read(Y, "t.csv", decimal=decimal) == expected


def test_a_workbooks_stored_numbers_are_not_subject_to_the_decimal_setting():
    two_rows(y=[1.234, 5.678], id=[1.125, 2.125]).to_excel("t.xlsx", index=False)
    assert read(f"unit, {Y}", "t.xlsx", decimal=",", unit="id") == [("1.125", 1.234), ("2.125", 5.678)]


@pytest.mark.parametrize(
    ("written", "date_format"),
    [
        ("20260501T200000Z", "%Y%m%dT%H%M%SZ"),
        ("01/05/2026 20:00 UTC", "%d/%m/%Y %H:%M UTC"),
        ("Fri, 01 May 2026 20:00:00 GMT", "%a, %d %b %Y %H:%M:%S GMT"),
        ("01.05.26 17:00-03:00", "%d.%m.%y %H:%M-03:00"),
        ("01.05.26 17:00-03:00", "%d.%m.%y %H:%M%z"),
        ("01.05.26 17:00-03:00", "%d.%m.%y"),
        ("26.05.02", "%y.%m.%d"),
    ],
)
def test_a_date_format_keeps_the_zone(written, date_format):
    # 20:00 in UTC is 05:00 on the next day in Tokyo.
    assert read("day", two_rows(d=written), date="d", date_format=date_format, timezone="Asia/Tokyo") == [MAY_2] * 2


@pytest.mark.parametrize("written", ["26.05.02", "26-05-02", "02.05.26", "02-05-2026"])
def test_the_order_of_a_date_is_not_guessed(written):
    assert "Set data.date_format" in refused(two_rows(d=written), date="d")


@pytest.mark.parametrize(
    ("zone", "from_arrow", "expected"), [("UTC", False, MAY_1), ("UTC", True, MAY_1), (None, True, MAY_2)]
)
def test_int96_timestamps_are_utc_unless_the_writer_says_otherwise(zone, from_arrow, expected):
    # 03:00 in UTC is 20:00 on the day before in Los Angeles. The list column comes first, to be stepped over.
    rows = pa.table(two_rows(d=pd.Timestamp("2026-05-02 03:00", tz=zone))).add_column(0, "tags", [[[{"a": 1}]] * 2])
    pq.write_table(rows, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=from_arrow)
    assert read("day", "t.parquet", date="d", timezone="America/Los_Angeles") == [expected] * 2


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_row_in_another_days_folder_is_used_on_its_own_date(suffix):
    folders = {MAY_1: [(1, MAY_1), (2, MAY_1), (3, MAY_2)], MAY_2: [(4, MAY_1), (5, MAY_2), (6, MAY_2)]}
    for folder, rows in folders.items():
        trial = pd.DataFrame(rows, columns=["id", "d"]).assign(arm=["off", "on", "off"], y=0)
        scores = trial[["id", "d"]].assign(tau=trial["id"] * 10)
        for frame, path in ((trial, f"trial/d={folder}"), (scores, f"scores/d={MAY_1 if folder == MAY_2 else MAY_2}")):
            os.makedirs(path)
            getattr(frame, f"to_{suffix}")(f"{path}/rows.{suffix}", index=False)
    found = read(f"unit, {TAU}", "trial", Dates(MAY_1, MAY_1), SCORED, unit="id", date="d")
    assert found == [("1", 10), ("2", 20), ("4", 40)]

    study = ua.Study.load(one_arm_study({"unit": "id", "date": "d"}, SCORED))
    with open_warehouse(Allowance.of(study.resources)) as warehouse:
        one_file = Source("data.path", [f"trial/d={MAY_2}/rows.{suffix}"])
        join_predictions(warehouse, study, one_file, trial_fields(study), own_sources(study, {}))
        assert warehouse.rows("select unit::integer, day from trial_rows order by 1") == folders[MAY_2]


def test_faults_of_other_dates_do_not_count():
    write(f"trial/d={MAY_1}/rows.csv", "arm,y,tau\na row,that,is,too,long\n")
    write(f"trial/d={MAY_2}/rows.csv", "arm,y,tau\noff,1,1\non,2,1\n")
    write("trial/april.csv", "d,arm,y\n2026-04-30,off,before the model came\n")
    assert read(Y, "trial", Dates(MAY_2, MAY_2), date="d") == [1, 2]


@pytest.mark.parametrize("dates", [ALL_DATES, Dates(MAY_2, MAY_2)])
def test_predictions_without_a_date_need_ids_that_keep_their_meaning(dates):
    write(f"trial/d={MAY_1}/rows.csv", "id,rider,arm,y\n1,ann,off,1\n2,bo,on,2\n")
    write(f"trial/d={MAY_2}/rows.csv", "id,rider,arm,y\n1,cy,off,3\n2,bo,on,4\n")
    write("scores/rows.csv", "id,tau\n1,10\n2,20\n")
    for client in (None, "rider"):
        assert "has no column 'd' (data.date)" in refused("trial", dates, SCORED, unit="id", date="d", client=client)
    assert read(f"{Y}, {TAU}", "trial", dates, SCORED, unit="id", date="d", client="id")[-2:] == [(3, 10), (4, 20)]


@pytest.mark.parametrize(
    "second", [two_rows().rename(columns={"y": "spend"}), two_rows().set_axis(["a", "b", "c"], axis=1)]
)
def test_a_sheet_that_may_hold_more_rows_is_not_passed_over(second):
    with pd.ExcelWriter("t.xlsx") as book:
        second.to_excel(book, sheet_name="April", index=False)
        two_rows().to_excel(book, sheet_name="May", index=False)
    assert "sheets 'April', 'May' may all hold rows" in refused("t.xlsx")
    assert read(Y, "t.xlsx", sheet="May") == [1, 2]


@pytest.mark.parametrize("labels", [("2.1", "2.10"), ("1", "01"), ("1", "1,000")])
def test_arms_that_are_one_number_written_in_two_ways_are_not_merged(labels):
    rows = pd.DataFrame({"id": [1, 2, 3], "arm": ["off", *labels], "y": 1, "tau": 1})
    assert "are the same number" in refused(rows)
    rows.to_csv("long.csv")
    long = {"path": "long.csv", "layout": "long", "uplift": {"y": "tau"}}
    assert "long.csv, column 'arm'" in refused(rows[:2], model=long, unit="id")


def test_two_files_may_write_one_arm_in_two_ways():
    write("trial/a.csv", "arm,y,tau\noff,1,1\n0.10,2,1\n")
    two_rows(arm=[0.1, 0.1], y=[4, 6]).to_parquet("trial/b.parquet")
    assert estimate(ua.evaluate(one_arm_study({"path": "trial"})), "flat", "ate") == pytest.approx((2 + 4 + 6) / 3 - 1)


def test_a_unit_twice_under_two_spellings_of_an_arm_is_a_repeat():
    write("long.csv", "id,arm,tau\n1,on,1\n2,on,2\n1,ON,3\n")
    long = {"path": "long.csv", "layout": "long", "uplift": {"y": "tau"}}
    assert "'1' in row 2 and row 4" in refused(two_rows(id=[1, 2]), model=long, unit="id")


def test_a_suggestion_keeps_the_digits():
    rows = pd.DataFrame({"arm": ["0%", "5%", "50%"], "y": 1, "tau_5%": 1})
    study = one_arm_study({"control": "0%"}, {"uplift": {"y": "tau_{arm}"}})
    assert "Did you mean" not in refusal(study, rows)
    assert "correct it. Choose from '5%', '0%'." in refusal(study | {"cost": {"rates": {"5%": 1}}}, rows)


@pytest.mark.parametrize("before", [(1 << 20) - 1, 1 << 20, 3 << 20])
def test_utf8_after_a_megabyte_of_ascii(before):
    text = ("a,b\n" * (1 << 20))[:before] + "Zürich\n"
    assert as_text(io.BytesIO(text.encode())).read()[-8:] == text[-8:]


def test_columns_of_odd_types():
    wide = pl.from_pandas(two_rows()).with_columns(id=pl.Series([2**100, 2**100 + 1], dtype=pl.Int128))
    wide.write_parquet("wide.parquet")
    long = pa.table(two_rows()).append_column("id", pa.array([Decimal(10**50), 10**50 + 1], pa.decimal256(60)))
    pq.write_table(long, "long.parquet")
    for source in (wide, wide.lazy(), "wide.parquet", long, "long.parquet"):
        assert read(Y, source) == [1, 2]
    assert read("unit", wide, unit="id") == [str(2**100), str(2**100 + 1)]
    assert read("unit", long, unit="id") == [str(10**50), str(10**50 + 1)]


def test_a_known_client_whose_id_was_rounded_is_not_taken_for_new():
    write("known.csv", "rider\n17\nNULL\n1.23457E+15\n")
    study = {
        "kind": "forecast",
        "data": {"actual": "y", "client": "rider", "known_clients": "known.csv"},
        "models": {"m": {"prediction": "tau"}},
    }
    assert "known.csv: the id in row 4 has lost its last digits" in refusal(study, two_rows(rider=[17, 18]))


def test_import_where_numba_has_nowhere_to_cache(tmp_path):
    shutil.copytree(os.path.dirname(ua.__file__), "uplift_assets", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in ("uplift_assets/stats/__pycache__", "home"):  # a file where a folder is wanted stops root too
        write(blocked, "")
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(tmp_path / "home"))
    subprocess.run([sys.executable, "-c", "import uplift_assets.stats.hull"], env=environment, check=True)
