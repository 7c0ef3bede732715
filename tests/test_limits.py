"""Studies that contradict themselves, sizes beyond the limits, and degenerate data."""

import subprocess
import sys

import numpy as np
import pytest

import uplift_assets as ua
from tests.helpers import QUICK, ROOT, estimate, one_arm_rows, one_arm_study, refusal, row
from uplift_assets.report.page import report_html


@pytest.mark.parametrize(
    ("study", "words"),
    [
        (one_arm_study({"budgets": [1]}), "belongs under [decision]"),
        (one_arm_study({"goal": "maximize"}), "'maximise'"),
        (one_arm_study({"actual": "y"}), 'only for kind = "forecast"'),
        (one_arm_study({"shares": {"on": 0.5, "off": 0.4}}), "add up to 0.9"),
        (one_arm_study({"timezone": "Moscow"}), "Europe/Moscow"),
        (one_arm_study({"covariates": ["y"]}), "known before the treatment"),
        (one_arm_study({"path": "data\trial.csv"}), "forward slashes"),
        (one_arm_study(cost={"rates": {"on": 0.1}, "per": "y"}), "an uplift alone does not give"),
        (one_arm_study(cost={"rates": {"on": 1, "sms": 2}}), "names 'sms', but no row has that arm"),
        (one_arm_study(decision={"subsidy_rates": [0.1]}), "needs cost.revenue"),
        (one_arm_study(decision={"baseline": "n"}), "not a model"),
        (one_arm_study(estimate={"replicates": 50_000, "cuts": 1000}), "over the limit of 10,000,000"),
        (one_arm_study() | {"models": {f"m{n}": {"score": "tau"} for n in range(21)}}, "at most 20"),
        (one_arm_study() | {"models": {"flat": {"score": "tau"}}}, "Rename the model"),
    ],
)
def test_a_study_that_cannot_be_right(study, words):
    assert words in refusal(study, one_arm_rows(50))


UNDER_A_CAP = """
import resource, sys
import numpy as np
import uplift_assets as ua
from tests.helpers import one_arm_rows, one_arm_study

rows = one_arm_rows(2_000_000)
ua.evaluate(one_arm_study(), rows[:100])
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for data, estimate in [
    *(({setting: "id"}, {}) for setting in ("arm", "segments", "strata", "fold")), ({}, {"cuts": "all"})
]:
    try:
        ua.evaluate(one_arm_study(data, estimate=estimate, resources={"threads": 2}), rows)
    except ua.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_an_id_in_the_wrong_place_is_refused_under_a_cap_on_memory_and_time():
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP], cwd=ROOT, capture_output=True, text=True, timeout=200)
    expected = ["50 arms", "200 segments", "200,000 cells", "100 values", "10,000 distinct keys"]
    assert done.returncode == 0, done.stderr
    assert all(f"limit of {limit}" in line for limit, line in zip(expected, done.stdout.splitlines(), strict=True))


ROWS = one_arm_rows(200)
DEGENERATE = {
    "one client": ROWS.assign(id=1),
    "one row in an arm": ROWS.assign(arm=["on"] + ["off"] * 199),
    "two rows": ROWS[:2].assign(arm=["on", "off"]),
    "all outcomes zero": ROWS.assign(y=0),
    "all outcomes the same": ROWS.assign(y=0.1),
    "all predictions zero": ROWS.assign(tau=0),
    "all predictions negative": ROWS.assign(tau=-1 - ROWS["id"]),
}


@pytest.mark.parametrize("estimator", ["adjusted", "ipw", "matched"])
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_data_gives_the_plain_answer_or_a_null_with_its_reason(name, estimator):
    rows = DEGENERATE[name]
    study = one_arm_study({"client": "id"}, decision={"budgets": [0.5]}, estimate=QUICK | {"estimator": estimator})
    result = ua.evaluate(study | {"estimate": study["estimate"] | {"adjust_by": []}}, rows)
    assert estimate(result, "flat", "ate") == pytest.approx(rows.groupby("arm")["y"].mean().diff()["on"], abs=1e-12)
    assert result.metrics.loc[result.metrics["estimate"].isna(), "note"].notna().all()
    assert not np.isinf(result.metrics[["estimate", "low", "high"]]).any(axis=None)
    assert "better" not in set(result.verdicts["verdict"])
    assert result.verdicts["reason"][0][:20] in report_html(result)


def test_arms_that_cost_nothing_have_no_area():
    result = ua.evaluate(one_arm_study(cost={"rates": {"on": 0}}, estimate=QUICK), ROWS)
    found = row(result.metrics, model="m", metric="ras_gain")
    assert np.isnan(found["estimate"]) and "no arm costs more" in found["note"]
    assert "no arm costs more" in str(result).replace("\n ", "")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (ROWS[:0], "has no rows"),
        (ROWS.assign(tau=np.nan), "lacks a prediction"),
        (ROWS.assign(arm="off"), "every row"),
        (3, "pandas"),
    ],
)
def test_nothing_to_evaluate(rows, words):
    assert words in refusal(one_arm_study(), rows)
