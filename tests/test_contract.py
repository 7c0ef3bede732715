"""Pandera validates the rows, and what is said about a fault can be passed on."""

import subprocess
import sys
from math import inf, nan

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandera.config import ValidationDepth, config_context

import uplift_assets as ua
from tests.helpers import one_arm_rows, one_arm_study, save_study
from tests.test_misreads import in_an_empty_folder, read, refused, two_rows, write  # noqa: F401
from uplift_assets.inputs import contract


@pytest.mark.parametrize(
    ("column", "valid", "invalid"),
    [
        ("y", [0, -1e100, 1e100], [1.1e100, inf, -inf, nan, None]),
        ("w", [1e-300, 1e100], [0, -1, inf, nan, None]),
        ("p", [1e-12, 1], [0, 1.0001, nan, None]),
        ("tau", [nan, None, -1e100], [inf, -inf, 1e101]),
    ],
)
def test_both_sides_of_each_limit(column, valid, invalid):
    def rows(value):
        return pa.table(two_rows(w=1, p=0.5).drop(columns=column)).append_column(column, pa.array([1.0, value]))

    for value in valid:
        read("1", rows(value), weight="w", propensity="p")
    for value in invalid:
        message = refused(rows(value), weight="w", propensity="p")
        assert message.startswith(f"The frame, column {column!r}: 1 value is") and "in row 2" in message


def test_faults_add_up_over_batches_and_whole_ids_stay_whole(monkeypatch):
    batches, validate = [], contract.pandera.DataFrameSchema.validate
    monkeypatch.setattr(contract, "_BATCH_CELLS", 4 * 2048)
    monkeypatch.setattr(
        contract.pandera.DataFrameSchema,
        "validate",
        lambda schema, batch, **options: batches.append(batch) or validate(schema, batch, **options),
    )
    rows = one_arm_rows(5000)
    rows.loc[[2500, 2501, 4999], "y"] = [inf, nan, -inf]
    message = refused(rows, unit="id")
    assert "2 values are not a finite number, such as in row 2,501: 'inf'" in message
    assert "1 value is empty, such as in row 2,502" in message
    assert sorted(map(len, batches)) == [904, 2048, 2048]
    assert batches[0]["unit"].type == pa.int64()


@pytest.mark.parametrize("setting", [{"validation_enabled": False}, {"validation_depth": ValidationDepth.SCHEMA_ONLY}])
def test_panderas_own_settings_do_not_switch_validation_off(setting):
    with config_context(**setting):  # what its environment variables set
        assert "not a finite number" in refused(two_rows(y=[1, inf]))


HEADER = "id,arm,y,tau\n"
QUOTING = {
    "a repeat": (HEADER + "ann77,off,1,1\nann77,on,1,1\n", "in row 2 and row 3"),
    "a rounded id": (HEADER + "7.77E+17,off,1,1\n2,on,1,1\n", "column 'id': 1 value is empty or unreadable"),
    "a long row": (HEADER + "1,off,1,1\nann77,on,1,1,1\n", "row 3 has 5 cells"),
    "no header": ("ann77,off,1,1\n2,on,1,1\n", "has no column 'id'"),
    "ids as arms": (HEADER + "".join(f"{n},ann77{n},1,1\n" for n in range(60)), "more than the limit of 50 arms"),
}


@pytest.mark.parametrize("name", QUOTING)
def test_the_public_message_has_no_id(name):
    write("t.csv", QUOTING[name][0])
    with pytest.raises(ua.InputError) as caught:
        ua.evaluate(one_arm_study({"path": "t.csv", "unit": "id"}))
    private, public = (str(error).split("t.csv", 1)[1] for error in (caught.value, caught.value.without_ids()))
    assert any(quoted in private for quoted in ("ann77", "7.77E"))
    assert not any(quoted in public for quoted in ("ann77", "7.77E")) and QUOTING[name][1] in public


@pytest.mark.parametrize(
    "query",
    [
        f"attach '{'x' * 250}/etl:{'hunter2' * 12}@host/db' as db (read_only); from db.trial",
        "select 'host=db password=hunter2hunter2'::integer",
    ],
)
def test_a_failing_query_keeps_its_password(query):
    with pytest.raises(ua.InputError, match="query failed") as caught:
        ua.evaluate(ua.Study(**one_arm_study({"query": query})))
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None and caught.value.__cause__ is None


def test_a_cell_that_a_query_trips_on_is_not_public():
    with pytest.raises(ua.InputError, match="ann77") as caught:
        ua.evaluate(one_arm_study({"query": "select ('ann' || range)::integer from range(77, 78)"}))
    assert "ann77" not in str(caught.value.without_ids())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("data", [{"path": "t.csv"}, {"query": "select random() as y from range(99999)"}])
def test_a_temporary_disk_without_room_is_not_the_files_fault(data, tmp_path):
    pd.DataFrame({"arm": "on", "y": np.arange(99_999), "tau": 1}).to_csv("t.csv")
    save_study(tmp_path / "s.toml", one_arm_study(data))
    program = "import resource, uplift_assets as ua; resource.setrlimit(resource.RLIMIT_FSIZE, (99999, 99999)); "
    done = subprocess.run([sys.executable, "-c", program + "ua.evaluate('s.toml')"], capture_output=True, text=True)
    last_line = done.stderr.strip().split("\n")[-1]
    assert "DiskError" in last_line and "cannot be written" in last_line and "t.csv" not in last_line
