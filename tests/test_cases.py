"""Studies with known answers: the made-up ones in cases/, and real trials with published values."""

import tomllib

import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import ROOT, refusal, row, save_study
from uplift_assets.pipeline.backfill import backfill
from uplift_assets.results.tables import SCHEMAS, TABLES

CASES = sorted(path.parent for path in (ROOT / "tests" / "cases").glob("*/study.toml"))


def assert_expected(folder, table_of):
    for want in pd.read_csv(folder / "expected.csv", dtype={"arm": str}).to_dict("records"):
        keys = ["model", "metric", "arm", "axis", "at"] + ["baseline"] * (want["table"] == "comparisons")
        keys += ["outcome"] * pd.notna(want["outcome"])
        got = row(table_of(want["table"]), **{key: None if pd.isna(want[key]) else want[key] for key in keys})
        for column in ["estimate"] + ["low", "high"] * pd.notna(want["low"]):
            close = pytest.approx(want[column], rel=want["tolerance"], abs=want["tolerance"], nan_ok=True)
            assert got[column] == close, want
        assert pd.notna(got["estimate"]) or got["note"]


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder):
    if (folder / "refusal.txt").exists():
        message = refusal(folder / "study.toml")
        assert all(word in message for word in (folder / "refusal.txt").read_text().split())
        return
    result = ua.evaluate(folder / "study.toml")
    assert_expected(folder, lambda name: getattr(result, name))
    for name in TABLES:
        SCHEMAS[name].validate(getattr(result, name))


def real_study(real, name, **estimate):
    study = tomllib.loads((real / name / "study.toml").read_text())
    study["data"]["path"] = str(real / name / study["data"]["path"])
    return study | {"estimate": estimate}


@pytest.mark.parametrize("name", ["hillstrom", "voting", "cdnow"])
def test_real_data(real, name):
    result = ua.evaluate(real / name / "study.toml")
    assert_expected(real / name, lambda table: getattr(result, table))


@pytest.mark.parametrize("name", ["hillstrom", "voting"])
def test_real_data_through_dagster(real, name, tmp_path):
    def stored(table):
        return pd.read_parquet(tmp_path / "results" / "real" / table / "all.parquet")

    exact = real_study(real, name, estimator="ipw", cuts="all", replicates=0)
    assert not backfill(ua.Study.load(save_study(tmp_path / "real.toml", exact))).errors
    assert_expected(real / name, stored)
    usual = save_study(tmp_path / "real.toml", real_study(real, name))
    assert not backfill(ua.Study.load(usual)).errors
    expected = ua.evaluate(usual)
    for table in TABLES:
        pd.testing.assert_frame_equal(stored(table), getattr(expected, table), rtol=1e-8, obj=table)


@pytest.mark.parametrize("name", ["hillstrom", "voting"])
def test_default_cuts_are_within_a_tenth_of_a_standard_error_of_all(real, name):
    usual = ua.evaluate(real_study(real, name, curves=["ras"])).metrics
    exact = ua.evaluate(real_study(real, name, curves=["ras"], cuts="all", replicates=0)).metrics
    both = usual.merge(exact, on=["model", "metric", "outcome", "arm", "axis", "at"]).query(
        "metric in ['ate', 'ras_gain', 'ras_aucc', 'ras_aucc_line']"
    )
    assert len(both) > 10
    assert ((both["estimate_x"] - both["estimate_y"]).abs() <= 0.1 * both["std_error_x"] + 1e-12).all()


def test_voting_by_default_and_with_a_third_model(real):
    study = real_study(real, "voting")
    two = ua.evaluate(study)
    found = row(two.comparisons, model="challenger", baseline="champion", metric="gain", at=15)
    # A doubly robust estimate with household standard errors gives 0.0119 and 0.0027.
    assert found["estimate"] == pytest.approx(0.012, abs=0.001)
    assert found["std_error"] == pytest.approx(0.003, abs=0.0006)
    assert "out of fold with no data.fold" in two.verdicts["reason"][0]
    with_folds = ua.evaluate(study | {"data": study["data"] | {"fold": "fold"}})
    assert row(with_folds.verdicts, model="challenger", baseline="champion")["verdict"] == "better"
    rows = pd.read_parquet(study["data"]["path"])
    arms = rows["arm"].unique()
    rows = rows.assign(**{f"third_{arm}": rows[f"champion_{arm}"] * rows[f"challenger_{arm}"] for arm in arms})
    study["models"]["third"] = {"predicted": {"voted": "third_{arm}"}}
    three = ua.evaluate(study, rows).metrics.query("model != 'third'").reset_index(drop=True)
    pd.testing.assert_frame_equal(three, two.metrics, rtol=1e-7)


def test_hillstrom_agrees_with_the_peers(real):
    rows = pd.read_parquet(real / "hillstrom" / "scored.parquet").query("arm != 'mens'")
    metrics = ua.evaluate(real_study(real, "hillstrom", estimator="ipw", cuts="all", replicates=0), rows).metrics
    found = {
        name: row(metrics, model="challenger", metric=name, arm="womens")["estimate"]
        for name in ("qini", "auuc", "autoc")
    }
    assert found["qini"] == pytest.approx(0.144151, abs=2e-5)  # causalml's qini_score
    assert found["auuc"] + 0.5 == pytest.approx(0.643681, abs=2e-5)  # causalml's auuc_score
    assert found["autoc"] == pytest.approx(0.0164, abs=2e-4)  # grf
