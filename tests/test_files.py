"""A file as people really save it gives the clean file's result, or a message that names the cause."""

import gzip
import json
from decimal import Decimal

import duckdb
import fsspec
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tomli_w

import uplift_assets as ua
from tests.helpers import assert_same_tables, estimate, one_arm_study, refusal, row

_RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "id": [f"{n:03}" for n in range(58)] + ["#7", "7"],
        "client": _RANDOM.integers(15, size=60),
        "day": pd.to_datetime(["2026-03-02", "2026-03-14"] * 30),
        "arm": ["off", "off", "on", "on"] * 15,
        "y": np.append(1234.5, _RANDOM.gamma(2, 10, 59).round(3)),
        "bought": _RANDOM.integers(2, size=60),
        "tau": np.append(np.nan, _RANDOM.normal(1, 2, 59).round(3)),
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")


def study_for(path=None, **data):
    data = {"unit": "id", "client": "client", "date": "day", "outcomes": ["y", "bought"], **data}
    return one_arm_study(data | ({"path": str(path)} if path else {}), estimate={"replicates": 20, "curves": ["ras"]})


@pytest.fixture(scope="module")
def clean():
    return ua.evaluate(study_for(), CLEAN)


def csv(separator=",", decimal=".", **changes):
    return CLEAN.assign(**changes).to_csv(index=False, sep=separator, decimal=decimal, lineterminator="\n")


def dated(form):
    return csv(day=CLEAN["day"].dt.strftime(form))


SAME = {
    "plain": TEXT,
    "byte order mark": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "UTF-16 with tabs": csv("\t").encode("utf-16"),
    "no last line end": TEXT.strip(),
    "semicolons": csv(";"),
    "decimal commas": csv(";", ","),
    "quoted decimal commas": csv(",", ","),
    "thousands commas": csv(y=CLEAN["y"].map("{:,}".format)),
    "thousands points": csv(";", ",").replace("1234,5", "1.234,5"),
    "thousands spaces": csv(";", ",").replace("1234,5", "1\xa0234,5"),
    "full-width digits": TEXT.replace("1234.5", "１２３４．５"),
    "losses in brackets": csv(tau=CLEAN["tau"].map(lambda tau: f"({-tau})" if tau < 0 else tau)),
    "a comma in a name": csv(";", ",", **{"price, rub": 1}),
    "titles": "Trial export,,,,,,\nMade on: Monday; by arm\n\n" + TEXT,
    "Excel's separator line": "sep=;\n" + csv(";"),
    "blank rows": TEXT.replace("\n010,", "\n\n   \n,,,,,,\n010,") + ",,\n\n",
    "trailing separators": TEXT.replace("\n", ",\n"),
    "spaces after separators": TEXT.replace(",", ", "),
    "header case and spaces": TEXT.replace("id,client,day,arm,y,", " ID ,Client,DAY,Arm ,Y,", 1),
    "label case and spaces": csv(arm=["OFF", " off", "on", "On "] + ["off", "off", "on", "on"] * 14),
    "yes and no": csv(bought=CLEAN["bought"].map({0: "No", 1: "Yes"})),
    "true and false": csv(bought=CLEAN["bought"].astype(bool)),
    **{marker: CLEAN.to_csv(index=False, na_rep=marker) for marker in ("NA", "NULL", "#N/A", "NaN")},
    "ids as floats": csv(client=CLEAN["client"].astype(float)),
    "a note over two lines": csv(note='said "hello",\nthen left'),
    **{form: dated(form) for form in ("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d")},
    **{
        form: dated(form)
        for form in ("%d %b %Y", "%B %d, %Y", "%Y年%m月%d日", "%Y-%m-%dT23:59:59Z", "%m/%d/%Y 11:30 PM")
    },
    "serial dates": csv(day=(CLEAN["day"] - pd.Timestamp("1899-12-30")).dt.days),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_as_a_clean_file(name, clean, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode())
    assert_same_tables(ua.evaluate(study_for(tmp_path / "t.csv")), clean)


REFUSED = {
    "ambiguous dates": (
        TEXT.replace("2026-03-02", "01/02/2026").replace("2026-03-14", "01/03/2026"),
        "data.date_format",
    ),
    "two-digit years": (dated("%d/%m/%y"), "ambiguous"),
    "two-digit years with dots": (dated("%d.%m.%y"), "ambiguous"),
    "a zone's initials": (dated("%Y-%m-%d 20:00 CST"), "60 values are empty or unreadable"),
    "ambiguous numbers": (csv(";", y=1.234, tau=2), "data.decimal"),
    "a word among dates": (
        TEXT.replace("2026-03-14", "soon", 1),
        "'day': 1 value is empty or unreadable, such as in row 3: 'soon'",
    ),
    "an empty arm": (TEXT.replace(",on,", ",,", 1), "'arm': 1 value is empty, such as in row 4"),
    "NA as an arm": (TEXT.replace(",on,", ",NA,", 1), "'arm': 1 value is empty"),
    "NULL as a client": (csv(client=["NULL"] + ["a"] * 59), "'client': 1 value is empty"),
    "NA as an outcome": (TEXT.replace("1234.5", "NA"), "An empty outcome is not a zero"),
    "a spreadsheet error": (TEXT.replace("1234.5,", "#DIV/0!,"), "row 2: '#DIV/0!'"),
    "a rounded id": (TEXT.replace("#7", "1.23457E+15"), "Export long ids as text"),
    "a long last row": (TEXT + "1,2,3,4,5,6,7,8\n", "row 62 has 8 cells"),
    "an open quote": (csv(note="x").replace(",x\n", ',"x\n', 1), "a quoted cell in row 2"),
    "totals": (TEXT + "Total,1,2026-03-02,on,9,9,9\n", "row of totals"),
    "a column twice": (TEXT.replace("bought", "y", 1), "Rename all but one"),
    "only a header": (TEXT.split("\n")[0], "has no rows"),
    "nothing": ("", "is empty"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_message_names_the_file_and_the_cause(name, tmp_path):
    (tmp_path / "t.csv").write_text(REFUSED[name][0])
    message = refusal(study_for(tmp_path / "t.csv"))
    assert "t.csv" in message and REFUSED[name][1] in message


def test_settings_settle_what_is_ambiguous(clean, tmp_path):
    (tmp_path / "t.csv").write_text(dated("%d/%m/%y"))
    assert_same_tables(ua.evaluate(study_for(tmp_path / "t.csv", date_format="%d/%m/%y")), clean)
    (tmp_path / "t.csv").write_text("arm;y;tau\noff;1;1\non;1.234;1\n")
    for decimal, effect in ((",", 1233), (".", 0.234)):
        result = ua.evaluate(one_arm_study({"path": tmp_path / "t.csv", "decimal": decimal}))
        assert estimate(result, "flat", "ate") == pytest.approx(effect)


def test_a_decimal_after_many_whole_numbers_is_kept(tmp_path):
    (tmp_path / "t.csv").write_text("arm,y,tau\n" + "off,0,1\n" * 150_000 + "on,19.99,1\n")
    assert estimate(ua.evaluate(one_arm_study({"path": tmp_path / "t.csv"})), "flat", "ate") == pytest.approx(19.99)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("gbk", ["组别", "对照组", "优惠券", "金额"]), ("cp1251", ["группа", "контроль", "скидка", "выручка"])],
)
def test_local_encodings_in_data_and_study(encoding, names, clean, tmp_path):
    arm, off, on, y = names
    rows = CLEAN.assign(arm=CLEAN["arm"].map({"off": off, "on": on})).rename(columns={"arm": arm, "y": y})
    rows.to_csv(tmp_path / "t.csv", index=False, encoding=encoding, sep=";", decimal=",")
    study = study_for("t.csv", arm=arm, control=off, outcomes=[y, "bought"]) | {"models": {"m": {"uplift": {y: "tau"}}}}
    (tmp_path / "s.toml").write_bytes(tomli_w.dumps(study).encode(encoding))
    result = ua.evaluate(tmp_path / "s.toml")
    np.testing.assert_allclose(result.metrics["estimate"], clean.metrics["estimate"])
    assert on in set(result.metrics["arm"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows(encoding, clean, tmp_path):
    (tmp_path / "data [1]").mkdir()
    (tmp_path / "data [1]" / "T.CSV").write_text(TEXT)
    text = tomli_w.dumps(study_for("data [1]\\T.CSV")).replace("\n", "\r\n")
    (tmp_path / "s.toml").write_bytes(text.encode(encoding))
    assert_same_tables(ua.evaluate(tmp_path / "s.toml"), clean)


def write_workbook(path, rows=CLEAN):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("rows")
    for cells in [["Trial export"], [], list(rows), *rows.astype(object).where(rows.notna(), None).to_numpy().tolist()]:
        sheet.append(cells)
    book.save(path)


def write_mixed_parts(folder):
    """One folder, three formats, columns in other orders, and ids of three types."""
    folder.mkdir()
    CLEAN[:20].to_parquet(folder / "a.parquet")
    CLEAN[20:40].iloc[:, ::-1].astype({"client": float}).rename(columns=str.upper).to_parquet(folder / "b.parquet")
    CLEAN[40:].to_csv(folder / "c.tsv", sep="\t", index=False)
    (folder / "_SUCCESS").touch()


def write_json_lines(path):
    path.write_text(
        CLEAN.to_json(orient="records", lines=True, date_format="iso").replace(',"tau":null', ""), "utf-8-sig"
    )


WRITERS = {
    "t.parquet": CLEAN.to_parquet,
    "hive": lambda path: CLEAN.assign(day=CLEAN["day"].dt.date).to_parquet(path, partition_cols=["day", "arm"]),
    "parts": write_mixed_parts,
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "t.jsonl": write_json_lines,
    "t.xlsx": write_workbook,
    "it's [a] *.parquet": lambda path: (CLEAN.to_parquet(path), CLEAN.to_parquet(path.with_name("it's a b.parquet"))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(name, clean, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_same_tables(ua.evaluate(study_for(tmp_path / name)), clean)


FRAMES = {
    "polars": lambda: pl.from_pandas(CLEAN).with_columns(pl.col("arm").cast(pl.Categorical)),
    "lazy": lambda: pl.from_pandas(CLEAN).lazy(),
    "arrow": lambda: pa.table(CLEAN),
    "index": lambda: CLEAN.set_index(["id", "day"]),
    "repeated index": lambda: CLEAN.set_axis([0] * 60),
    "nullable": CLEAN.convert_dtypes,
    "categorical": lambda: CLEAN.astype(dict.fromkeys(("arm", "client", "id", "bought"), "category")),
    "decimal": lambda: CLEAN.assign(y=[Decimal(str(y)) for y in CLEAN["y"]], client=CLEAN["client"].map(Decimal)),
    "mixed objects": lambda: CLEAN.assign(client=[str(c) if at % 2 else c for at, c in enumerate(CLEAN["client"])]),
    "text": lambda: CLEAN.astype(str),
    "columns that we do not use": lambda: CLEAN.assign(weight=-1, filename=[{"a": object()}] * 60, unit=None),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_frame(name, clean):
    assert_same_tables(ua.evaluate(study_for(), FRAMES[name]()), clean)


def test_queries_and_urls(clean, tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    with duckdb.connect(tmp_path / "w.duckdb") as database:
        database.from_df(CLEAN).create("trial")
    for data in ({"query": "select * from 't.parquet';"}, {"query": "from trial", "database": "w.duckdb"}):
        assert_same_tables(ua.evaluate(study_for(**data) | {"folder": tmp_path}), clean)
    assert "data.query failed" in refusal(study_for(query="select nothing"))
    fsspec.filesystem("memory").put(str(tmp_path / "t.parquet"), "/files/t.parquet")
    fsspec.filesystem("memory").pipe("/files/t.csv", TEXT.encode())
    for url in ("memory://files/*.parquet", "memory://files/t.csv", (tmp_path / "t.parquet").as_uri()):
        assert_same_tables(ua.evaluate(study_for(url)), clean)


def test_moments_fall_on_the_day_of_the_studys_time_zone(clean):
    # 22:30 in UTC on the day before is 01:30 in Moscow.
    moments = (CLEAN["day"] - pd.Timedelta(minutes=90)).dt.tz_localize("UTC")
    for day in (
        moments,
        moments.dt.strftime("%Y-%m-%d %H:%M:%S %z"),
        moments.dt.tz_convert("Asia/Tokyo").map(pd.Timestamp.isoformat),
    ):
        assert_same_tables(ua.evaluate(study_for(timezone="Europe/Moscow"), CLEAN.assign(day=day)), clean)
    assert str(ua.evaluate(study_for(), CLEAN.assign(day=moments)).dates.first) == "2026-03-01"


def test_ids_and_arms_match_across_types_and_never_by_position(tmp_path):
    rows = CLEAN.assign(id=np.arange(60), arm=(CLEAN["arm"] == "on") * 7.0)
    expected = ua.evaluate(study_for(control=0), rows)
    study = study_for(control="0") | {"models": {"m": {"path": tmp_path / "m.csv", "uplift": {"y": "tau_{arm}"}}}}
    rows[["id", "tau"]].astype({"id": float}).rename(columns={"tau": "tau_7"})[::-1].to_csv(
        tmp_path / "m.csv", index=False
    )
    assert_same_tables(ua.evaluate(study, rows.drop(columns="tau")), expected)
    del study["data"]["unit"]
    assert "never on a row's position" in refusal(study, rows)
    assert "lose their last digits" in refusal(study_for(), CLEAN.assign(client=2.0**60))


def test_a_unit_may_return_on_another_date_with_another_prediction(clean):
    rows = CLEAN.assign(id=np.arange(60) // 2)
    found = ua.evaluate(study_for(), rows.drop(columns="tau"), predictions={"m": rows[["id", "day", "tau"]][::-1]})
    assert_same_tables(found, clean)


def test_a_percentage_that_excel_stored_as_a_number_is_the_same_arm(tmp_path):
    write_workbook(tmp_path / "t.xlsx", CLEAN.assign(arm=(CLEAN["arm"] == "on") * 0.05))
    result = ua.evaluate(study_for(tmp_path / "t.xlsx", control="0%") | {"cost": {"rates": {"5%": 1}}})
    assert row(result.metrics, metric="ate", outcome="y")["arm"] == "5%"


def test_every_fault_is_listed_at_once(tmp_path):
    rows = CLEAN.drop(columns="client").assign(tau=[np.inf] * 2 + [1] * 58, y=[None] * 3 + [1] * 57)
    rows.loc[6, ["id", "arm"]] = ["004", "onn"]
    rows.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ua.InputError) as caught:
        ua.evaluate(study_for(tmp_path / "t.parquet") | {"cost": {"rates": {"on": 1}}})
    expected = [
        "has no column 'client'",
        "'arm': 1 value is an unknown arm, such as in row 7: 'onn'",
        "'y': 3 values are empty, such as in row 1",
        "'tau': 2 values are not a finite number, such as in row 1: 'inf'",
        "'id': 1 unit repeated, such as '004' in row 5 and row 7",
    ]
    assert [part in fault for part, fault in zip(expected, caught.value.faults, strict=True)] == [True] * 5


def test_json_that_is_not_lines(tmp_path):
    (tmp_path / "t.jsonl").write_text(json.dumps([{"arm": "on"}], indent=2))
    assert "one whole JSON object" in refusal(study_for(tmp_path / "t.jsonl"))


def test_strata_and_segments_in_any_letter_case():
    study, cities = study_for(strata=["city"], segments=["city"]), ["Oslo"] * 32 + ["Malmö"] * 28
    untidy = ["OSLO ", *cities[1:-1], "Malmo\u0308"]
    assert_same_tables(*(ua.evaluate(study, CLEAN.assign(city=names)) for names in (cities, untidy)))
