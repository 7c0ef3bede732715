"""A table of who got what, and one of what they did. Expected values come from a join in pandas."""

from datetime import datetime

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import QUICK, assert_same_tables, one_arm_rows, one_arm_study, refusal, save_study
from uplift_assets.cli import main
from uplift_assets.definitions import build_definitions

FIRST = pd.Timestamp("2026-12-01")
SUMS = {"sum": {"y": "amount"}, "count": "orders"}
WEEK = SUMS | {"date": "at", "within_days": 2}


@pytest.fixture(scope="module")
def tables():
    """Orders run from before the trial to after it, with refunds, and some by clients who are not in it."""
    random = np.random.default_rng(0)
    assigned = one_arm_rows(1500).drop(columns="y").assign(day=FIRST + pd.to_timedelta(np.arange(1500) % 5, "D"))
    at = FIRST + pd.to_timedelta(random.integers(-24, 5 * 24, 4000), "h")
    orders = pd.DataFrame({"id": random.integers(1600, size=4000), "at": at, "amount": random.normal(20, 15, 4000)})
    return assigned, orders


def study_with(events, **data):
    data = {"client": "id", "date": "day", "outcomes": ["y", "orders"], **data}
    return one_arm_study(data, estimate=QUICK | {"curves": ["ras"]}) | ({"events": events} if events else {})


def joined(assigned, orders, days=None):
    both = orders.merge(assigned[["id", "day"]])
    if days:
        both = both[(both["at"].dt.floor("D") - both["day"]).dt.days.between(*days)]
    sums = both.groupby(["id", "day"])["amount"].agg(y="sum", orders="size")
    return assigned.join(sums, on=["id", "day"]).fillna(0)


@pytest.mark.parametrize(
    ("events", "days", "end"),
    [(SUMS, None, None), (SUMS | {"date": "at"}, (0, 99), None), (WEEK, (0, 2), "2026-12-03")],
)
def test_events_equal_a_join_in_pandas(events, days, end, tables):
    assigned, orders = tables
    found = ua.evaluate(study_with(events), assigned, events=orders)
    expected = ua.evaluate(study_with(None), joined(assigned, orders, days), end=end)
    assert_same_tables(found, expected, ["metrics", "curves", "verdicts"])


def test_ids_as_text_in_a_csv_and_a_unit_in_place_of_a_client(tables, tmp_path):
    assigned, orders = tables
    orders.to_csv(tmp_path / "orders.csv", index=False)
    keys = {"client": None, "unit": "id"}
    found = ua.evaluate(study_with(SUMS | {"path": str(tmp_path / "orders.csv")}, **keys), assigned)
    assert_same_tables(found, ua.evaluate(study_with(None, **keys), joined(assigned, orders)), ["metrics"])


def test_a_client_may_return_once_its_window_is_over(tables):
    assigned, orders = tables
    again = pd.concat([assigned.assign(day=FIRST + pd.Timedelta(days=days)) for days in (0, 2)])
    found = ua.evaluate(study_with(WEEK | {"within_days": 1}), again, events=orders)
    assert_same_tables(found, ua.evaluate(study_with(None), joined(again, orders, (0, 1))), ["metrics"])
    assert "returns on 2026-12-03 in row 1,501" in refusal(study_with(WEEK), again, events=orders)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda orders: orders.assign(id="c" + orders["id"].astype(str)), "Write the ids the same way"),
        (lambda orders: orders.assign(id=orders["id"].astype(str).str.zfill(4)), "another way, such as '0000'"),
        (lambda orders: orders.assign(id=orders["id"].map("{:,}".format)), "another way, such as '1,000'"),
        (lambda orders: orders.head(0), "has no rows"),
        (lambda orders: orders.query("at >= '2026-12-03'"), "The events start on 2026-12-03"),
        (lambda orders: orders.assign(amount=orders["amount"].where(orders.index != 7)), "'amount': 1 value is empty"),
        (lambda orders: orders.drop(columns="amount"), "events.sum.y"),
    ],
)
def test_bad_events_are_refused(spoil, words, tables):
    assert words in refusal(study_with(WEEK), tables[0], events=spoil(tables[1]))


def test_repeats_in_either_table_are_named(tables):
    assigned, orders = tables
    twice = pd.concat([assigned, assigned.head(1)])
    assert "in row 1 and row 1,501" in refusal(study_with(SUMS), twice, events=orders)
    overlapping = pd.concat([orders, orders.head(20)]).reset_index(names="order")
    assert "20 events repeated" in refusal(study_with(SUMS | {"id": "order"}), assigned, events=overlapping)


def test_a_stray_date_makes_nothing_mature(tables):
    assigned, orders = tables
    stray = pd.DataFrame({"id": [1, 9999], "at": pd.to_datetime(["2026-12-20", "2062-12-01"]), "amount": 1.0})
    assert ua.evaluate(study_with(WEEK), assigned, events=pd.concat([orders, stray])).rows == 900
    rows = joined(assigned, orders)
    rows.loc[4, "day"] = pd.Timestamp("2962-12-01")
    assert ua.evaluate(study_with(None, matures_after=2), rows).rows == 900
    assert ua.evaluate(study_with(WEEK, matures_after=0), assigned, events=orders).rows == 1500


def test_dagster_waits_for_events_takes_late_ones_and_keeps_archived_ones(tables, tmp_path):
    assigned, orders = tables
    assigned.to_parquet(tmp_path / "assigned.parquet")
    study = study_with(WEEK | {"path": "orders.parquet"}, path="assigned.parquet") | {"schedule": {"windows": [2]}}
    path, store = save_study(tmp_path / "s.toml", study), tmp_path / "results/s"

    def deliver(events):
        events.to_parquet(tmp_path / "orders.parquet")
        assert main(["backfill", str(path)]) == 0
        return pd.read_parquet(max(store.glob("last_2d/metrics/*.parquet")))

    deliver(orders.query("at < '2026-12-05'").iloc[100:])
    assert sorted(file.stem for file in store.glob("trial_rows/*.parquet")) == ["2026-12-01", "2026-12-02"]
    whole = deliver(orders)
    pd.testing.assert_frame_equal(whole, ua.evaluate(path, start="2026-12-02").metrics, rtol=1e-8)
    pd.testing.assert_frame_equal(deliver(orders.query("at >= '2026-12-04'")), whole)


class DailyOrders:
    """A store of two mature days, from a file of orders for each of three."""

    def __init__(self, folder, assigned, orders):
        self.folder = folder
        (folder / "orders").mkdir()
        assigned.query("day <= '2026-12-02'").to_parquet(folder / "assigned.parquet")
        for number in (1, 2, 3):
            orders[orders["at"].dt.day == number].to_parquet(self.file(number))
        assert self.backfill() == 0

    def file(self, number):
        return self.folder / "orders" / f"{number}.parquet"

    def backfill(self, within_days=1):
        study = study_with(WEEK | {"path": "orders", "within_days": within_days}, path="assigned.parquet")
        return main(["backfill", str(save_study(self.folder / "s.toml", study | {"schedule": {"windows": []}}))])

    def total(self, number):
        return pd.read_parquet(self.folder / f"results/s/trial_rows/2026-12-0{number}.parquet")["outcome:y"].sum()


@pytest.mark.parametrize("factor", [0.5, 10])
def test_a_lost_file_of_events_beside_a_correction_is_unclear(factor, tables, tmp_path, capsys):
    store = DailyOrders(tmp_path, *tables)
    before = store.total(1)
    store.file(1).unlink()
    pd.read_parquet(store.file(2)).eval(f"amount = amount * {factor}").to_parquet(store.file(2))
    assert (store.backfill(), store.total(1)) == (2, before)
    assert "2026-12-01: the input no longer holds all of this day's events, and other" in capsys.readouterr().err


def test_a_day_stays_mature_when_the_latest_events_go(tables, tmp_path, capsys):
    store = DailyOrders(tmp_path, *tables)
    before = store.total(2)
    store.file(3).unlink()
    assert (store.backfill(), store.total(2)) == (0, before)
    assert "Input for '2026-12-02' has gone" in capsys.readouterr().out


def test_another_window_refuses_only_the_day_whose_events_are_gone(tables, tmp_path, capsys):
    store = DailyOrders(tmp_path, *tables)
    before = store.total(2)
    store.file(1).unlink()
    assert store.backfill(within_days=0) == 2 and store.total(2) < before
    assert "2026-12-02:" not in capsys.readouterr().err


def test_the_schedule_asks_for_the_day_that_has_just_matured(tables, tmp_path):
    joined(*tables).to_parquet(tmp_path / "trial.parquet")
    path = save_study(tmp_path / "s.toml", study_with(None, path="trial.parquet", matures_after=3))
    definitions = build_definitions(path)
    (schedule,) = definitions.schedules
    context = dg.build_schedule_context(
        scheduled_execution_time=datetime(2026, 12, 6, 6), repository_def=definitions.get_repository_def()
    )
    assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == ["2026-12-02"]


def test_a_date_that_the_export_lacks_is_refused_until_it_is_called_quiet():
    random = np.random.default_rng(0)
    assigned = one_arm_rows(3000).drop(columns="y").assign(day=FIRST - pd.to_timedelta(np.arange(3000) % 20, "D"))
    at = FIRST - pd.to_timedelta(random.integers(-3, 20, 4000), "D")
    orders = pd.DataFrame({"id": random.integers(3000, size=4000), "at": at, "amount": 1.0})
    on_weekdays = orders[orders["at"].dt.day_of_week < 5]
    assert ua.evaluate(study_with(WEEK), assigned, events=on_weekdays).rows == 3000
    with_hole = on_weekdays[on_weekdays["at"] != "2026-11-18"]
    assert "no row on '2026-11-18'" in refusal(study_with(WEEK), assigned, events=with_hole)
    assert ua.evaluate(study_with(WEEK), assigned, events=with_hole, start="2026-11-19").rows < 3000
    assert ua.evaluate(study_with(WEEK | {"quiet_dates": ["2026-11-18"]}), assigned, events=with_hole).rows == 3000
