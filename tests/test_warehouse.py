"""A study whose rows come from a query: in DuckDB, and in a real PostgreSQL."""

import uuid

import dagster as dg
import pandas as pd
import pyarrow as pa
import pytest

import uplift_assets as ua
from tests.helpers import assert_same_tables, refusal, row
from tests.pipelines import Project, day
from tests.servers import PASSWORD
from uplift_assets.inputs import query as queries
from uplift_assets.pipeline.graph import Graph
from uplift_assets.pipeline.polling import poll, poll_in_turn
from uplift_assets.pipeline.store import Store

BOUNDED = "from 'trial/*.parquet' where day >= $start and day < $end"


@pytest.fixture
def asked(monkeypatch):
    """The SQL that DuckDB is given."""
    texts, real = [], queries._run_in_duckdb
    monkeypatch.setattr(queries, "_run_in_duckdb", lambda *given: texts.append(given[2]) or real(*given))
    return texts


def sql(uri, statement, **tables):
    from adbc_driver_postgresql.dbapi import connect

    with connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
        for name, rows in tables.items():
            cursor.adbc_ingest(name, pa.Table.from_pandas(rows, preserve_index=False), mode="replace")
        cursor.execute(statement)


def test_a_query_gets_the_bounds_of_its_days(tmp_path, asked):
    project = Project(tmp_path, data={"timezone": "Asia/Shanghai"})
    expected = ua.evaluate(project.study, start=day(2), end=day(2))
    project.change(data={"path": None, "query": f"select *, '$end' as note, $start_time as t {BOUNDED} -- $start"})
    assert_same_tables(ua.evaluate(project.study, start=day(2), end=day(2)), expected)
    assert asked == [
        "select *, '$end' as note, cast('2026-12-01 16:00:00+00:00' as timestamp with time zone) as t from "
        "'trial/*.parquet' where day >= cast('2026-12-02' as date) and day < cast('2026-12-03' as date) -- $start"
    ]
    assert ua.evaluate(project.study).rows == 1500


def test_no_tick_runs_the_query_and_rounding_reruns_nothing_but_a_cent_does(tmp_path, asked):
    project = Project(tmp_path, days=2, data={"path": None, "query": BOUNDED}, schedule={"poll_seconds": None})
    graph = Graph(ua.Study.load(project.study))
    with dg.instance_for_test() as instance:
        assert [request.job_name for request in project.tick(instance).run_requests] == ["rides_poll"] and not asked
        assert project.settle(instance) == "Up to date." and len(asked) == 3  # the poll, and each day
        before = project.written()
        project.deliver(2, lambda rows: rows.assign(gmv=rows["gmv"] * (1 + 4e-16 * (rows["order_id"] % 5 - 2))))
        poll(graph, Store(graph.study))
        assert project.due() == {} and project.materialize(["trial_rows"], 2).success
        assert project.changed_since(before) == []
    for edit in (
        lambda rows: rows.assign(gmv=rows["gmv"] + 0.01 * (rows["order_id"] == 600)),
        lambda rows: rows.assign(gmv=rows["gmv"].to_numpy()[::-1]),
    ):
        project.deliver(2, edit)
        poll_in_turn(graph, Store(graph.study))
        assert set(project.due()) == {2} and "1900" not in asked[-1]


def test_a_query_that_fails_is_named_by_the_tick_and_by_the_latest_verdict(done):
    done.change(data={"path": None, "query": "from 'absent.parquet'"})
    with dg.instance_for_test() as instance:
        done.change(schedule={"poll_seconds": None})
        with pytest.raises(dg.Failure, match="absent"):
            done.settle(instance)
        key = dg.AssetCheckKey(dg.AssetKey(["rides", "latest_verdict"]), "up_to_date")
        assert "data.query failed" in instance.get_latest_asset_check_evaluation_record(key).evaluation.description


def test_postgresql_gives_what_the_files_do_and_its_corrections_are_seen(postgres, tmp_path, monkeypatch):
    project = Project(tmp_path, days=2, data={"timezone": "Asia/Shanghai"})
    expected = ua.evaluate(project.study, start=day(1), end=day(2))
    rows = project.trial.rows
    at = (rows["day"] + pd.to_timedelta(rows["order_id"] % 24, "h")).dt.tz_localize("Asia/Shanghai")
    sql(postgres, "alter table trial alter gmv type numeric(12, 3)", trial=rows.assign(day=at.dt.as_unit("us")))
    monkeypatch.setenv("WAREHOUSE", postgres)
    query = "select * from trial where day >= $start and day < $end;"
    project.change(data={"path": None, "database": "${WAREHOUSE}", "query": query})
    project.backfill()
    pd.testing.assert_frame_equal(project.stored("last_2d/metrics", 2), expected.metrics, rtol=1e-8)
    assert "Materialized 0" in project.backfill()
    sql(postgres, "update trial set gmv = gmv + 1 where order_id = 700")
    assert "Materialized 1" in project.backfill()


def test_postgresqls_types_faults_and_password(postgres):
    def study(query, database=postgres):
        data = {"database": database, "query": query, "arm": "arm", "control": "false", "outcomes": ["y"], "unit": "id"}
        return {"data": data, "estimate": {"replicates": 20}, "models": {"m": {"score": "y"}}}

    sql(postgres, "create type side as enum ('false', 'true')")
    rows = "select {} as id, (n % 2 = 0)::text::side as arm, (n + 0.25)::{} as y, now() - now() as unused "
    rows += "from generate_series(1, 100) as n"
    for ids, amounts, kind in (("md5(n::text)::uuid", "numeric(9, 3)", uuid.UUID), ("1e21 + n", "money", int)):
        result = ua.evaluate(study(rows.format(ids, amounts)) | {"estimate": {"estimator": "ipw"}})
        assert row(result.metrics, metric="ate")["estimate"] == pytest.approx(1)  # even numbers against odd ones
        assert result.clients == 100 and kind(result.influence["client"][0])
    sql(postgres, "select 1", kept=pd.DataFrame({"n": [1]}))
    assert "read-only" in refusal(study("delete from kept returning n"))
    with pytest.raises(ua.InputError) as caught:
        ua.evaluate(study("select * from absent"))
    assert 'relation "absent" does not exist' in str(caught.value.without_ids())
    assert PASSWORD not in refusal(study("select 1", f"{postgres}_absent"))
    assert "Install the package adbc-driver-snowflake" in refusal(study("select 1", "snowflake://127.0.0.1/db"))
