"""What each step after `trial_rows` makes from its parents' files. These are the steps of `ua.evaluate`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from uplift_assets.errors import InputError, NoRowsError
from uplift_assets.evaluation.totals import totals_metadata
from uplift_assets.inputs.rows import Rows, held_rows
from uplift_assets.pipeline.graph import (
    AGGREGATES,
    ESTIMATES,
    POLICY,
    REPLICATES,
    REPORT,
    ROWS,
    TOTALS,
    VERDICT,
    Graph,
    window_sql,
)
from uplift_assets.pipeline.provenance import METADATA_KEY, Provenance
from uplift_assets.pipeline.reports import sharing_plotly
from uplift_assets.pipeline.rows import select_stored
from uplift_assets.pipeline.spans import DAY, Day, Span
from uplift_assets.pipeline.store import Entry, Store, write_parquet
from uplift_assets.report.page import report_html
from uplift_assets.results.advice import advice
from uplift_assets.results.estimates import Estimates
from uplift_assets.results.replicates import replicates_table
from uplift_assets.results.result import Result, furthest_ahead, model_to_deploy
from uplift_assets.results.running import Record
from uplift_assets.results.stretches import (
    Summed,
    estimate_stretches,
    stretch_with,
    study_of,
    sum_stretches,
    summed_stretches,
)
from uplift_assets.results.tables import SCHEMAS, as_arrow, table_from_rows
from uplift_assets.results.verdicts import Decision, checks_alone, decide
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates
from uplift_assets.study.lifetimes import Stretch, is_uniform, narrowed, stretches
from uplift_assets.totals.parquet import read_totals, write_totals
from uplift_assets.totals.segments import EVERY_ROW, Aggregates
from uplift_assets.totals.sums import Segment
from uplift_assets.uplift.planning.plan import Wish
from uplift_assets.warehouse.database import Warehouse, file_list, warehouse_for

ParquetContent = Callable[[Path, Provenance], None]


@dataclass(frozen=True)
class Made:
    contents: dict[str, ParquetContent | str | None]  # by table; None where there is nothing to publish
    about: dict[str, Any] = field(default_factory=dict)  # kept with the provenance
    result: Result | None = None  # for the UI to show, as is:
    policy: Any = None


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
        return self.graph.study_on(self.span, self.day)

    @property
    def dates(self) -> Dates:
        return self.graph.dates(self.span, self.day)

    def entries(self, table: str) -> list[Entry]:
        return [entry for entry in self.files if entry.table == table]

    def table(self, name: str) -> pd.DataFrame:
        (entry,) = self.entries(name)
        return self.store.read(entry)

    def estimates(self) -> Estimates:
        return Estimates(*map(self.table, Estimates._fields))

    def decision(self) -> Decision:
        return Decision(*map(self.table, Decision._fields))

    def result(self) -> Result:
        about = self.files[Entry(self.span, "verdicts", self.day)].about
        tables = self.estimates()._asdict() | self.decision()._asdict()
        study = narrowed(self.study, about["models"])
        return Result(study, Dates.between(*about["dates"]), about["rows"], about["clients"], **tables)

    def segments(self) -> list[Segment]:
        (entry,) = self.entries(self.graph.method.totals_asset)
        return read_totals(pa.py_buffer(self.store.read_bytes(entry.name) or b""))

    def summed(self) -> list[Summed]:
        return summed_stretches(self.study, self.segments())

    def record(self) -> Record | None:
        """What a running verdict rests on."""
        if not self.graph.is_running:
            return None
        tables = {entry.day: self.store.read_table(entry) for entry in self.entries(REPLICATES)}
        unmade = [node.day for node in self.graph.earlier_windows(self.day) if node.day not in tables]
        with_rows = set(self.store.days(DAY, next(iter(self.graph.method.aggregates))) if unmade else [])
        lacking = [self.graph.dates(self.span, day) for day in unmade]
        lacking = [dates for dates in lacking if with_rows.intersection(dates.each) - set(self.study.data.skip_dates)]
        first_kept = (
            min(filter(None, self.store.days(DAY, ROWS))) if lacking and self.study.schedule.keep_rows else None
        )
        gone = [
            dates
            for dates in lacking
            if first_kept and any(day < first_kept for day in with_rows & set(dates.each) if day)
        ]
        return Record(tables.pop(self.day), list(tables.values()), [each for each in lacking if each not in gone], gone)

    def rows(self, warehouse: Warehouse, study: Study, dates: Dates) -> Rows:
        own = [entry for entry in self.entries(ROWS) if entry.day is None or entry.day in dates]
        if not own:
            raise NoRowsError(f"There are no rows for {dates}.")
        before = Dates(study.predicted_since, dates.first)
        is_first_kept = study.decision.assign == "client"
        earlier = [e.day for e in self.entries(ROWS) if is_first_kept and e.day and e.day in before and e not in own]
        counts = [self.files[entry].about.get("unmatched", {}) for entry in own]
        unmatched = {model: sum(each.get(model, 0) for each in counts) for model in study.models}
        select = select_stored(warehouse, self.store, [entry.day for entry in own])
        rows = held_rows(warehouse, study, select, dates, unmatched)
        if earlier:
            warehouse.define("earlier_rows", select_stored(warehouse, self.store, [*earlier]))
        return replace(rows, earlier="earlier_rows" if earlier else None)

    def as_view(self, warehouse: Warehouse, table: str, view: str) -> str:
        """Of copies: DuckDB opens a file more than once, and another run may replace it in between."""
        copies = [warehouse.scratch / warehouse.new_name(table) for _ in self.entries(table)]
        for entry, copy in zip(self.entries(table), copies, strict=True):
            self.store.download(entry.name, copy)
        files = file_list(list(map(str, copies)))
        warehouse.define(view, f"from read_parquet({files}, union_by_name = true, hive_partitioning = false)")
        return view


def _query_result(warehouse: Warehouse, table: str, path: Path, provenance: Provenance) -> None:
    write_parquet(path, warehouse.connection.sql(f"from {table}").to_arrow_reader(), provenance)


def result_table(name: str, table: pd.DataFrame, path: Path, provenance: Provenance) -> None:
    write_parquet(path, as_arrow(name, SCHEMAS[name].validate(table)), provenance)


@contextmanager
def aggregates(parents: Parents) -> Iterator[Made]:
    method = parents.graph.method
    with warehouse_for(parents.study) as warehouse:
        tables = {}
        if parents.span == DAY:
            tables = method.aggregate(parents.study, parents.rows(warehouse, parents.study, parents.dates), EVERY_ROW)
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

    @contextmanager
    def rows_of(stretch: Stretch) -> Iterator[tuple[Rows, Aggregates | None]]:
        with warehouse_for(study) as warehouse:
            stored = None
            if is_uniform(study, parents.dates):  # else the days' sums are of other models or arms
                stored = {name: parents.as_view(warehouse, name, f"stored_{name}") for name in method.aggregates}
            yield parents.rows(warehouse, stretch.study, stretch.dates), stored

    def write(path: Path, provenance: Provenance) -> None:
        with closing(sum_stretches(method, study, parents.dates, rows_of)) as segments:
            metadata = totals_metadata(study) | {METADATA_KEY: provenance.to_json()}
            write_totals(path, segments, metadata, stretches=len(stretches(study, parents.dates)))

    yield Made({method.totals_asset: write})


@contextmanager
def estimates(parents: Parents) -> Iterator[Made]:
    every, found = estimate_stretches(parents.graph.method, parents.study, parents.segments())
    undecided = Decision(*(table_from_rows(name, []) for name in Decision._fields))
    contents = {name: partial(result_table, name, table) for name, table in found._asdict().items()}
    yield Made({**contents}, result=Result.of(study_of(parents.study, every), every, found, undecided))


@contextmanager
def replicates(parents: Parents) -> Iterator[Made]:
    table = replicates_table(parents.graph.method, parents.summed())
    yield Made({REPLICATES: lambda path, provenance: write_parquet(path, table, provenance)})


@contextmanager
def verdict(parents: Parents) -> Iterator[Made]:
    graph, every, found = parents.graph, parents.summed(), parents.estimates()
    study, has_verdict = study_of(parents.study, every), parents.span == graph.longest
    if has_verdict:
        decision = decide(graph.method, study, every, found, parents.record())
    else:
        decision = checks_alone(graph.method, every)
    result = Result.of(study, every, found, decision)
    dates = [day and str(day) for day in (result.dates.first, result.dates.last)]
    contents = {name: partial(result_table, name, table) for name, table in decision._asdict().items()}
    about = {"dates": dates, "rows": result.rows, "clients": result.clients, "models": list(study.models)}
    about |= {"advice": advice(result), "plan": _next_trial(graph, every, result) if has_verdict else None}
    yield Made({**contents}, about, result)


def _next_trial(graph: Graph, every: list[Summed], result: Result) -> str | None:
    if not graph.method.follow_up:
        return None
    model = furthest_ahead(result)
    stretch, summed = stretch_with(every, model or result.study.baseline)
    try:
        follow_up = graph.method.follow_up(stretch.study, summed)
        plan = follow_up.plan(result, Wish(model=model))
        return f"For a new trial that is like {result.dates or 'this one'}, and is looked at once: {plan}"
    except InputError as why_not:
        return str(why_not)


@contextmanager
def report(parents: Parents) -> Iterator[Made]:
    graph, store, result = parents.graph, parents.store, parents.result()
    page, days = report_html(result), store.days(DAY, ROWS)
    if parents.span != graph.longest or any(day and parents.day and day > parents.day for day in days):
        page = sharing_plotly(store, Entry(parents.span, REPORT, parents.day), page)
    yield Made({REPORT: page}, result=result)


@contextmanager
def policy(parents: Parents) -> Iterator[Made]:
    study, follow_up = parents.study, parents.graph.method.follow_up
    model, why = model_to_deploy(study, parents.decision())
    if not study.verdict_limit:
        model, why = None, "The study has no limit on this date."
    if model is None or follow_up is None:
        yield Made({POLICY: None}, {"why": why})
        return
    stretch, summed = stretch_with(parents.summed(), model)
    rule = follow_up(stretch.study, summed).policy(model, study.verdict_limit)
    yield Made({POLICY: rule.to_json()}, {"why": why, "model": model, "says": str(rule)}, policy=rule)


STEPS = {
    AGGREGATES: aggregates,
    TOTALS: totals,
    ESTIMATES: estimates,
    REPLICATES: replicates,
    VERDICT: verdict,
    REPORT: report,
    POLICY: policy,
}
