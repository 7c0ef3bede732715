"""What each step after `trial_rows` makes from its parents' files. These are the steps of `ua.evaluate`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from uplift_assets.errors import InputError
from uplift_assets.evaluation.totals import totals_metadata
from uplift_assets.inputs.rows import Rows, held_rows
from uplift_assets.pipeline.graph import AGGREGATES, ESTIMATES, POLICY, REPORT, ROWS, TOTALS, VERDICT, Graph, window_sql
from uplift_assets.pipeline.provenance import METADATA_KEY, Provenance
from uplift_assets.pipeline.rows import select_stored
from uplift_assets.pipeline.spans import DAY, Day, Span
from uplift_assets.pipeline.store import Entry, Store, write_parquet
from uplift_assets.report.page import report_html
from uplift_assets.results.advice import advice
from uplift_assets.results.estimates import Estimates, estimate_tables
from uplift_assets.results.result import Result, model_to_deploy
from uplift_assets.results.tables import SCHEMAS, table_from_rows
from uplift_assets.results.verdicts import Decision, decide
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.totals.parquet import read_totals, write_totals
from uplift_assets.totals.segments import EVERY_ROW
from uplift_assets.totals.sums import Segment, SegmentTotals
from uplift_assets.uplift.planning.plan import Wish
from uplift_assets.warehouse.database import Warehouse, file_list, open_warehouse
from uplift_assets.warehouse.resources import Allowance

ParquetContent = Callable[[Path, Provenance], None]


@dataclass(frozen=True)
class Made:
    contents: dict[str, ParquetContent | str | None]  # by table; None where there is nothing to publish
    about: dict[str, Any] = field(default_factory=dict)  # kept with the provenance
    result: Result | None = None  # for the UI to show, as are these:
    policy: Any = None
    plan: str | None = None


@dataclass(frozen=True)
class Parents:
    """The files that a step may read: those of its assets' declared parents."""

    graph: Graph
    store: Store
    span: Span
    day: Day
    files: dict[Entry, Provenance]

    @property
    def study(self) -> Study:
        return self.graph.study

    def entries(self, table: str) -> list[Entry]:
        return [entry for entry in self.files if entry.table == table]

    def table(self, name: str) -> pd.DataFrame:
        (entry,) = self.entries(name)
        return self.store.read(entry)

    def estimates(self) -> Estimates:
        return Estimates(*map(self.table, Estimates._fields))

    def decision(self) -> Decision:
        return Decision(*map(self.table, Decision._fields))

    def totals(self) -> tuple[SegmentTotals, list[Segment]]:
        """Those of all rows, and those of every segment."""
        (entry,) = self.entries(self.graph.method.totals_asset)
        segments = read_totals(pa.py_buffer(self.store.read_bytes(entry.name) or b""))
        assert isinstance(segments[0], SegmentTotals)
        return segments[0], segments

    def rows(self, warehouse: Warehouse) -> Rows:
        dates = self.span.dates(self.study, self.day)
        own = [entry for entry in self.entries(ROWS) if entry.day is None or entry.day in dates]
        earlier = [entry.day for entry in self.entries(ROWS) if entry not in own]
        counts = [self.files[entry].about.get("unmatched", {}) for entry in own]
        unmatched = {model: sum(each.get(model, 0) for each in counts) for model in self.study.models}
        select = select_stored(warehouse, self.store, [entry.day for entry in own])
        rows = held_rows(warehouse, self.study, select, dates, unmatched)
        if earlier:
            warehouse.define("earlier_rows", select_stored(warehouse, self.store, earlier))
        return replace(rows, earlier="earlier_rows" if earlier else None)

    def as_view(self, warehouse: Warehouse, table: str, view: str) -> str:
        """Of copies: DuckDB opens a file more than once, and another run may replace it in between."""
        copies = [warehouse.scratch / warehouse.new_name(table) for _ in self.entries(table)]
        for entry, copy in zip(self.entries(table), copies, strict=True):
            self.store.download(entry.name, copy)
        files = file_list(list(map(str, copies)))
        warehouse.define(view, f"from read_parquet({files}, union_by_name = true, hive_partitioning = false)")
        return view


@contextmanager
def _warehouse(study: Study) -> Iterator[Warehouse]:
    with open_warehouse(Allowance.of(study.resources), study.data.timezone) as warehouse:
        yield warehouse


def _query_result(warehouse: Warehouse, table: str, path: Path, provenance: Provenance) -> None:
    write_parquet(path, warehouse.connection.sql(f"from {table}").to_arrow_reader(), provenance)


def result_table(name: str, table: pd.DataFrame, path: Path, provenance: Provenance) -> None:
    write_parquet(path, pa.Table.from_pandas(SCHEMAS[name].validate(table), preserve_index=False), provenance)


@contextmanager
def aggregates(parents: Parents) -> Iterator[Made]:
    method = parents.graph.method
    with _warehouse(parents.study) as warehouse:
        tables = {}
        if parents.span == DAY:
            tables = method.aggregate(parents.study, parents.rows(warehouse), EVERY_ROW)
        for name, aggregate in method.aggregates.items():
            if parents.entries(name):
                ((lines,),) = warehouse.rows(
                    f"select count(*) from {parents.as_view(warehouse, name, 'each_days_totals')}"
                )
                runs = warehouse.parts_for(lines) if aggregate.is_by_client else []
                tables[name] = warehouse.hold(window_sql(aggregate), *runs)
        yield Made({name: partial(_query_result, warehouse, table) for name, table in tables.items()})


@contextmanager
def totals(parents: Parents) -> Iterator[Made]:
    study, method = parents.study, parents.graph.method
    with _warehouse(study) as warehouse:
        summed = {name: parents.as_view(warehouse, name, f"stored_{name}") for name in method.aggregates}
        segments = method.totals(study, parents.rows(warehouse), summed)

        def write(path: Path, provenance: Provenance) -> None:
            write_totals(path, segments, totals_metadata(study) | {METADATA_KEY: provenance.to_json()})

        yield Made({method.totals_asset: write})


@contextmanager
def estimates(parents: Parents) -> Iterator[Made]:
    overall, segments = parents.totals()
    found = estimate_tables(parents.graph.method, parents.study, segments)
    undecided = Decision(*(table_from_rows(name, []) for name in Decision._fields))
    contents = {name: partial(result_table, name, table) for name, table in found._asdict().items()}
    yield Made({**contents}, result=Result.of(parents.study, overall, found, undecided))


@contextmanager
def verdict(parents: Parents) -> Iterator[Made]:
    study, (overall, _), found = parents.study, parents.totals(), parents.estimates()
    decision = decide(parents.graph.method, study, overall, found, parents.span.looks(study))
    result = Result.of(study, overall, found, decision)
    dates = [day and str(day) for day in (result.dates.first, result.dates.last)]
    contents = {name: partial(result_table, name, table) for name, table in decision._asdict().items()}
    about = {"dates": dates, "rows": result.rows, "clients": result.clients, "advice": advice(result)}
    yield Made({**contents}, about, result, plan=_next_trial(parents, overall, result))


def _next_trial(parents: Parents, overall: SegmentTotals, result: Result) -> str | None:
    follow_up, looks = parents.graph.method.follow_up, parents.span.looks(parents.study)
    if not (follow_up and looks):
        return None
    try:
        return str(follow_up(parents.study, overall).plan(result, looks, Wish()))
    except InputError as why_not:
        return str(why_not)


@contextmanager
def report(parents: Parents) -> Iterator[Made]:
    about = parents.files[Entry(parents.span, "verdicts", parents.day)].about
    tables = parents.estimates()._asdict() | parents.decision()._asdict()
    result = Result(parents.study, Dates.between(*about["dates"]), about["rows"], about["clients"], **tables)
    yield Made({REPORT: report_html(result)}, result=result)


@contextmanager
def policy(parents: Parents) -> Iterator[Made]:
    study, method = parents.study, parents.graph.method
    model, why = model_to_deploy(study, parents.decision())
    if model is None or method.follow_up is None:
        yield Made({POLICY: None}, {"why": why})
        return
    overall, _ = parents.totals()
    rule = method.follow_up(study, overall).policy(model, study.verdict_limit)
    yield Made({POLICY: rule.to_json()}, {"why": why, "model": model, "says": str(rule)}, policy=rule)


STEPS = {AGGREGATES: aggregates, TOTALS: totals, ESTIMATES: estimates, VERDICT: verdict, REPORT: report, POLICY: policy}
