"""Outputs never land on an input, pages name no client, and settings take variables."""

import os

import pytest

import uplift_assets as ua
from tests.helpers import QUICK, assert_same_tables, one_arm_rows, one_arm_study, refusal, save_study
from tests.test_forecast import forecast_study
from uplift_assets.cli import main
from uplift_assets.simulate import simulate_forecasts


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "units").mkdir()
    rows = one_arm_rows(300)
    rows.drop(columns="tau").to_csv("trial.csv", index=False)
    rows[["id", "tau"]].to_csv("trend.csv", index=False)
    rows[["id", "tau"]].to_csv("units/a.csv", index=False)
    model = {"path": "trend.csv", "uplift": {"y": "tau"}}
    study = one_arm_study({"path": "trial.csv", "unit": "id"}, model, decision={"budgets": [0.5]}, estimate=QUICK)
    save_study(tmp_path / "s.toml", study)
    ua.evaluate("s.toml").policy("m").save("p.json")
    os.symlink(tmp_path, tmp_path / "units/.link")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "evaluate s.toml --out .",
        "evaluate s.toml --out units/.link",
        "totals s.toml --out trial.csv",
        "allocate s.toml units/a.csv --out trial.csv",
        "allocate s.toml units --out units/a.csv",
        "allocate s.toml units/a.csv --out new.csv --save-policy trend.csv",
        "allocate s.toml units/a.csv --out new.csv --save-policy new.csv",
        "allocate p.json units/a.csv --out new.csv --save-policy units/a.csv",
    ],
)
def test_no_output_replaces_an_input(command, folder, capsys):
    def contents():
        return {path: path.read_bytes() for path in [*folder.glob("*.*"), folder / "units/a.csv"]}

    before = contents()
    assert main(command.split()) == 2
    assert "would be overwritten" in capsys.readouterr().err and contents() == before


def test_nor_from_python(folder):
    result = ua.evaluate("s.toml")
    for call in (lambda: result.write("."), lambda: result.policy("m").save("s.toml")):
        with pytest.raises(ua.InputError, match="would be overwritten"):
            call()


def test_totals_give_the_tables_of_the_rows_at_any_budget(folder, capsys):
    assert main(["totals", "s.toml"]) == 0
    study = ua.Study.load("s.toml").model_dump(exclude_defaults=True) | {
        "decision": {"budgets": [0.2], "min_gain": 0.1}
    }
    expected = ua.evaluate(study)
    (folder / "trial.csv").unlink()
    assert_same_tables(ua.evaluate(study, ua.Totals.load("totals.parquet")), expected)
    assert main(["evaluate", "s.toml", "--totals", "totals.parquet"]) == 0
    study["estimate"]["estimator"] = "ipw"
    assert "another estimate.estimator" in refusal(study, ua.Totals.load("totals.parquet"))
    assert main(["evaluate", "s.toml", "--totals", "trend.csv"]) == 2
    assert "holds no totals" in capsys.readouterr().err


def test_only_the_influence_table_names_a_client(tmp_path):
    rows = simulate_forecasts(600, clients=12)
    rows.loc[rows["client"] == 3, "old"] += 100
    result = ua.evaluate(forecast_study(), rows.assign(client=rows["client"].map("+47 555 01{}".format)))
    result.write(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if "47 555" in path.read_text(encoding="utf-8")] == [
        "influence.csv"
    ]
    assert (
        result.influence["client"][0] == "+47 555 013" and "number 1 in the influence" in result.verdicts["reason"][0]
    )
    assert "47 555" not in str(result) + result.to_markdown() + result._repr_html_()


def test_settings_take_variables(monkeypatch):
    rows = one_arm_rows(300).rename(columns={"tau": "tau_$on", "id": "${id}"})
    data = {"control": "${CONTROL}", "unit": "$${id}"}
    study = one_arm_study(data, {"uplift": {"y": "tau_${arm}"}}, decision={"budgets": ["${BUDGET}"]})
    assert "data.control needs the environment variable CONTROL" in refusal(study, rows)
    monkeypatch.setenv("CONTROL", "off")
    monkeypatch.setenv("BUDGET", "0.25")
    assert ua.evaluate(study, rows).verdicts["at"][0] == 0.25
