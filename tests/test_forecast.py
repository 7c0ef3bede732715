import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, mean_absolute_error, root_mean_squared_error

import uplift_assets as ua
from tests.helpers import ROOT, estimate, refusal, row, status
from uplift_assets.simulate import simulate_forecasts, simulate_trial


def forecast_study(data=None, **sections):
    return {
        "kind": "forecast",
        "data": {"actual": "volume", "client": "client", **(data or {})},
        "models": {"old": {"prediction": "old"}, "new": {"prediction": "new", "version": "2026-12-01"}},
        **sections,
    }


@pytest.fixture(scope="module")
def orders():
    return simulate_forecasts()


def gap(rows):
    return (rows["new"] - rows["volume"]).abs() - (rows["old"] - rows["volume"]).abs()


def test_errors_are_scikit_learns(orders):
    result = ua.evaluate(forecast_study(), orders)
    assert estimate(result, "new", "mae") == pytest.approx(mean_absolute_error(orders["volume"], orders["new"]))
    assert estimate(result, "new", "rmse") == pytest.approx(root_mean_squared_error(orders["volume"], orders["new"]))
    per_client = gap(orders).groupby(orders["client"]).mean().mean()
    assert row(result.comparisons, metric="mae_per_client")["estimate"] == pytest.approx(per_client)
    assert row(result.metrics, model="new", metric="mae")[["version", "rows", "coverage"]].tolist() == [
        "2026-12-01",
        20_000,
        1,
    ]
    assert result.verdicts["verdict"].tolist() == ["better"]
    assert ua.evaluate(forecast_study(decision={"min_gain": 2}), orders).verdicts["verdict"][0] == "no_useful_gain"


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_f1_from_probabilities(orders, threshold):
    rows = orders.assign(volume=orders["volume"] > 40, **{m: (orders[m] / 90).clip(0, 1) for m in ("old", "new")})
    result = ua.evaluate(forecast_study(decision={"metric": "f1", "threshold": threshold}), rows)
    assert estimate(result, "new", "f1") == pytest.approx(f1_score(rows["volume"], rows["new"] >= (threshold or 0.5)))
    assert "0 or 1" in refusal(forecast_study(decision={"metric": "f1"}), orders)


def test_one_large_client_is_named_as_the_cause():
    result = ua.evaluate(forecast_study(), pd.read_csv(ROOT / "tests/cases/one_large_client/data.csv"))
    assert result.verdicts["verdict"][0] == "undecided"
    assert "one client (number 1 in the influence table) accounts for 116%" in " ".join(str(result).split())
    # By hand: A gains 3 on each of 60 orders; the other 40 orders lose 25 in all.
    assert result.influence.iloc[0][["client", "size", "share", "without"]].tolist() == [
        "A",
        60,
        pytest.approx(180 / 155),
        25 / 40,
    ]


def test_concentration_among_many_clients_is_exact(orders):
    result = ua.evaluate(forecast_study(), orders)
    by_client = gap(orders).groupby(orders["client"]).agg(["sum", "size"])
    shares = by_client["sum"] / by_client["sum"].sum()
    largest = shares[by_client["size"].nlargest(5).index].sum()
    assert estimate(result, "new", "top_clients_share", axis="largest_clients", at=5) == pytest.approx(largest)
    assert estimate(result, "new", "top_clients_share", axis="largest_contributors", at=10) == pytest.approx(
        shares.nlargest(10).sum()
    )
    first = result.influence.iloc[0]
    assert first["without"] == pytest.approx(gap(orders)[orders["client"] != int(first["client"])].mean())


def test_an_uplift_verdict_without_its_most_influential_client():
    trial = simulate_trial(6000, clients=2500, arms=2, shares=[0.5, 0.5], seed=5)
    study = trial.study(
        data={"shares": {"0%": 0.5, "20%": 0.5}},
        estimate={"estimator": "ipw", "curves": ["ras"], "replicates": 20, "cuts": "all"},
    )
    first = ua.evaluate(study, trial.rows).influence.iloc[0]
    again = ua.evaluate(study, trial.rows[trial.rows["client_id"] != int(first["client"])])
    assert first["without"] == pytest.approx(again.verdicts["estimate"][0])


def test_skipping_the_hard_rows_is_not_better(orders):
    rows = orders.copy()
    rows.loc[:99, ["volume", "new"]] = [500, np.nan]  # half a percent of the rows
    result = ua.evaluate(forecast_study(), rows)
    assert result.verdicts["high"][0] < 0
    assert (status(result, "coverage"), result.verdicts["verdict"][0]) == ("fail", "withheld")
    assert estimate(result, "new", "baseline_error_on_missed") == pytest.approx((500 - rows["old"][:100]).mean())
    assert estimate(result, "new", "coverage") == 0.995
    rows["volume"] = orders["volume"]
    assert ua.evaluate(forecast_study(), rows).verdicts["verdict"][0] == "better"


def test_ids_that_do_not_match_are_counted(orders):
    rows = orders.rename_axis("order").drop(columns="new")
    scores = orders[["new"]].assign(order=orders.index + 30)
    detail = row(
        ua.evaluate(forecast_study({"unit": "order"}), rows, predictions={"new": scores}).checks, check="coverage"
    )["detail"]
    assert "new lacks a prediction for 30 rows" in detail and "30 ids with no row" in detail


@pytest.mark.parametrize("header", [["client"], ["trained_on"], False])
def test_new_clients_stand_on_their_own(orders, tmp_path, header):
    pd.DataFrame({"client": np.arange(1500)[::-1]}).to_csv(tmp_path / "known.csv", index=False, header=header)
    result = ua.evaluate(forecast_study({"known_clients": tmp_path / "known.csv"}), orders)
    found = row(result.comparisons, metric="mae", segment="new_clients")
    assert found["estimate"] == pytest.approx(gap(orders)[orders["client"] >= 1500].mean())


def test_a_weekly_shock_widens_only_the_weekly_interval():
    calm, shocked = (
        ua.evaluate(forecast_study({"date": "day"}), simulate_forecasts(60_000, weekly_shock=s)) for s in (0, 2.2)
    )

    def growth(way):
        widths = [
            (found := row(r.comparisons, metric="mae", resample=way))["high"] - found["low"] for r in (calm, shocked)
        ]
        return widths[1] / widths[0]

    assert growth("week") > 5 and growth("client") < 1.2
    assert shocked.verdicts["verdict"][0] == "better"
    assert "resampled by week it is undecided" in shocked.verdicts["reason"][0]
    assert "resampled" not in calm.verdicts["reason"][0]


def test_uplift_is_also_resampled_by_day_and_week():
    trial = simulate_trial(30_000, arms=2, days=56, first_day=pd.Timestamp("2026-01-05").date())
    rows = trial.rows.copy()
    rows["gmv"] += 6 * (rows["discount"] == "20%") * (rows["day"].dt.isocalendar().week % 2).astype(int)
    result = ua.evaluate(trial.study(estimate={"curves": ["ras"], "replicates": 300}), rows)
    client, day, week = (
        row(result.metrics, metric="ate", outcome="gmv", resample=way)["std_error"] for way in ("client", "day", "week")
    )
    # By hand: effects of 0 and 6 have a standard deviation of 3, over 56 days or 8 weeks.
    assert client < 0.15
    assert (day, week) == pytest.approx((3 / np.sqrt(56), 3 / np.sqrt(8)), rel=0.2)
    assert result.trend["date"].nunique() == 56
