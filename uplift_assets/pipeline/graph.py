"""A study's assets: what each reads, which tables it writes, and which settings and code it rests on."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Any, NamedTuple

from uplift_assets.evaluation.methods import method_of
from uplift_assets.pipeline.fingerprints import code_fingerprint, digest
from uplift_assets.pipeline.provenance import Provenance, input_digest
from uplift_assets.pipeline.spans import DAY, Day, Span, is_daily, spans
from uplift_assets.pipeline.store import Entry
from uplift_assets.results.method import Aggregate
from uplift_assets.results.replicates import question_of
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates, days_between
from uplift_assets.study.lifetimes import as_of, changes
from uplift_assets.study.stages import Stage, settings_up_to
from uplift_assets.warehouse.database import hash_probe, sql_text

ROWS, REPLICATES, CHECKS, VERDICT, REPORT, POLICY = "trial_rows", "replicates", "checks", "verdict", "report", "policy"
HISTORY, LATEST, RETENTION = "history", "latest_verdict", "retention"  # these have no partitions
AGGREGATES, TOTALS, ESTIMATES = "aggregates", "totals", "estimates"  # steps that are not named after one asset


class Node(NamedTuple):
    """One partition of one asset."""

    span: Span
    asset: str
    day: Day


class Parent(NamedTuple):
    asset: str
    is_daily: bool = False  # read for each day of the span, not for the span itself


@dataclass(frozen=True)
class Asset:
    name: str
    step: str  # siblings share one
    about: str
    parents: list[Parent]
    tables: list[str]
    stage: Stage
    modules: list[str]  # whose code it runs
    sql_file: str | None = None
    is_cache: bool = False  # may be deleted, and is made again only when a later asset needs it


class Recipe(NamedTuple):
    digest: str
    code: str
    values: dict[str, Any]
    question: str | None  # of `replicates`: any that share it can be used, whatever else has changed


class Expected(NamedTuple):
    """One of the files of a span and day."""

    table: str
    recipe: str  # its digest
    is_cache: bool
    is_on_the_long_run: bool


def window_sql(aggregate: Aggregate) -> str:
    return "window_client_totals" if aggregate.is_by_client else "window_dated_totals"


class Graph:
    def __init__(self, study: Study) -> None:
        self.study, self.method, self.spans = study, method_of(study), spans(study)
        self.longest, self.is_running = self.spans[-1], is_daily(study) and bool(study.models)
        plain = re.sub(r"[^A-Za-z0-9_]+", "_", study.name)
        self.name = plain if study.name.isascii() else f"{plain}_{digest(study.name)[:6]}"
        self.assets = {span: {asset.name: asset for asset in self._assets_of(span)} for span in self.spans}
        self._changes, self._studies = changes(study), dict[tuple[int, int], Study]()
        self._recipes: dict[tuple[Span, str, tuple[int, int]], Recipe] = {}
        self._expected: dict[tuple[Span, tuple[int, int]], list[Expected]] = {}
        # A plan asks these of every asset of every day.
        self.dates, self._era, self.earlier_windows = cache(self._dates), cache(self._find_era), cache(self._earlier)
        self._code, self._settings = cache(self._find_code), cache(self._find_settings)

    def _assets_of(self, span: Span) -> list[Asset]:
        """Parents first."""
        totals = self._totals(span)
        estimates = self._estimates()
        return [*([self._rows()] if span == DAY else []), *totals, *estimates, *self._decisions(span, estimates)]

    def _rows(self) -> Asset:
        about = "The input joined with the models' predictions. Only rows that pass validation are stored."
        return Asset(ROWS, ROWS, about, [], [ROWS], Stage.ROWS, ["uplift_assets.inputs.rows"])

    def _totals(self, span: Span) -> list[Asset]:
        method, is_window = self.method, span != DAY
        aggregates = [
            Asset(
                name=name,
                step=AGGREGATES,
                about=aggregate.about,
                parents=[Parent(name if is_window else ROWS, is_daily=True)],
                tables=[name],
                stage=Stage.TOTALS,
                modules=[method.aggregate.__module__],
                sql_file=window_sql(aggregate) if is_window else aggregate.sql_file,
                is_cache=is_window,
            )
            for name, aggregate in method.aggregates.items()
        ]
        by_group = Asset(
            name=method.totals_asset,
            step=TOTALS,
            about=method.totals_about,
            parents=[Parent(ROWS, is_daily=True), *map(Parent, method.aggregates)],
            tables=[method.totals_asset],
            stage=Stage.TOTALS,
            modules=[method.add.__module__, "uplift_assets.totals.parquet"],
            is_cache=True,
        )
        return [*aggregates, by_group]

    def _estimates(self) -> list[Asset]:
        method = self.method
        tables = {"curves": ["curves"], "scores": ["metrics", "trend"], "intervals": ["comparisons", "influence"]}
        if not method.has_curves:
            tables["scores"] += tables.pop("curves")  # an empty table, so that every result has the same ones
        about = {
            "curves": "Every curve, with its band.",
            "scores": "Every metric of every model; stored as `metrics` and `trend`.",
            "intervals": "Paired differences between models; stored as `comparisons` and `influence`.",
        }
        parents, modules = (
            [Parent(method.totals_asset)],
            [method.estimate.__module__, "uplift_assets.results.estimates"],
        )
        return [Asset(name, ESTIMATES, about[name], parents, tables[name], Stage.ESTIMATES, modules) for name in tables]

    def _decisions(self, span: Span, estimates: list[Asset]) -> list[Asset]:
        study, method = self.study, self.method
        tables, totals = [Parent(asset.name) for asset in estimates], Parent(method.totals_asset)
        checks = [check.judge.__module__ for check in method.checks_for(study)]
        judges = ["uplift_assets.results.verdicts", "uplift_assets.results.advice", *checks]
        name, assets, parents = self.decision_of(span), [], [totals, *tables]
        if span == self.longest and self.is_running:
            about = "Each model's figure and its bootstrap replicates, for the running verdicts of later days."
            modules = [method.estimate.__module__, "uplift_assets.results.replicates", *checks]
            assets.append(Asset(REPLICATES, REPLICATES, about, [totals], [REPLICATES], Stage.CHECKS, modules))
            parents.append(Parent(REPLICATES))
        if name == VERDICT:
            about = "The answer, and whether the data can be trusted; stored as `verdicts`, `guardrails` and `checks`."
            about += f" This is each date's. `{LATEST}` shows the one that holds now." if is_daily(study) else ""
            written = ["verdicts", "guardrails", "checks"]
        else:
            about = f"Whether these dates' data can be trusted. The answer is in `{LATEST}`."
            written = ["checks", "guardrails", "verdicts"]  # the last two are empty
        assets.append(Asset(name, VERDICT, about, parents, written, Stage.VERDICT, judges))
        about, page = "The page to read and pass on.", ["uplift_assets.report.page"]
        assets.append(Asset(REPORT, REPORT, about, [*tables, Parent(name)], [REPORT], Stage.VERDICT, page))
        has_limit = study.verdict_limit or any(model.is_rule and model.promoted for model in study.models.values())
        if method.follow_up and name == VERDICT and has_limit and "ras" in study.estimate.curves:
            about = "The rule to deploy: the winner's, or else the baseline's. A trial that failed a check gives none."
            modules = [method.follow_up.__module__, "uplift_assets.results.result"]
            assets.append(Asset(POLICY, POLICY, about, [totals, Parent(VERDICT)], [POLICY], Stage.VERDICT, modules))
        return assets

    def decision_of(self, span: Span) -> str:
        """The asset that writes its `checks` and `verdicts`."""
        return VERDICT if span == self.longest else CHECKS

    def asset(self, node: Node) -> Asset:
        return self.assets[node.span][node.asset]

    def entries(self, node: Node) -> list[Entry]:
        return [Entry(node.span, table, node.day) for table in self.asset(node).tables]

    def _dates(self, span: Span, day: Day) -> Dates:
        return span.dates(self.study, day)

    def _find_era(self, span: Span, day: Day) -> tuple[int, int]:
        """How many changes came by its first date, and by its last."""
        dates = self.dates(span, day)
        first, last = (
            sum(change <= (end or date.min) for change in self._changes) for end in (dates.first, dates.last)
        )
        return first, last

    def study_on(self, span: Span, day: Day) -> Study:
        """With the models and arms of those dates."""
        if (era := self._era(span, day)) not in self._studies:
            self._studies[era] = as_of(self.study, self.dates(span, day))
        return self._studies[era]

    def own_days(self, span: Span, day: Day) -> list[Day]:
        return [*self.dates(span, day).each] or [None]

    def days(self, node: Node) -> list[Day]:
        """Those whose rows it rests on, but for a running verdict's earlier windows."""
        start = self.study.schedule.start
        if start and node.day and self.reads_earlier_days(self.asset(node)):
            return [*days_between(start, node.day)]
        return self.own_days(node.span, node.day)

    def reads_earlier_days(self, asset: Asset) -> bool:
        """Where a client keeps its first predictions, those may be from any day of the trial."""
        return self.study.decision.assign == "client" and is_daily(self.study) and asset.step not in (ROWS, AGGREGATES)

    def is_on_the_long_run(self, node: Node) -> bool:
        return self.is_running and node.asset in (VERDICT, REPORT, POLICY) and node.span == self.longest

    def _earlier(self, day: Day) -> list[Node]:
        """The `replicates` that follow one another back from this day's window, to the first day of its models."""
        start, models = self.study.schedule.start, self.study_on(self.longest, day).models.values()
        if not (day and start and models):
            return []
        since, found = max(min(model.since or start for model in models), start), []
        while (first := self.dates(self.longest, day).first) and first > since:
            day = first - timedelta(1)
            if set(self.own_days(self.longest, day)) - set(self.study.data.skip_dates):
                found.append(Node(self.longest, REPLICATES, day))
        return found

    def parents(self, node: Node) -> list[Node]:
        """A skipped day is no parent. One with no rows is, but has no file."""
        found: list[Node] = []
        for parent in self.asset(node).parents:
            if parent.is_daily:
                found += [
                    Node(DAY, parent.asset, day) for day in self.days(node) if day not in self.study.data.skip_dates
                ]
            else:
                found.append(node._replace(asset=parent.asset))
        return found

    def _find_code(self, span: Span, name: str) -> str:
        """The rows' own code is left out of later recipes: rows read again to the same values change nothing."""
        asset = self.assets[span][name]
        earlier = [self._code(DAY if p.is_daily else span, p.asset) for p in asset.parents if p.asset != ROWS]
        # Another hash would draw other clients together.
        return digest(
            code_fingerprint(*asset.modules), asset.sql_file and sql_text(asset.sql_file), earlier, hash_probe()
        )

    def _find_settings(self, era: tuple[int, int], stage: Stage) -> dict[str, Any]:
        return settings_up_to(self._studies[era], stage)

    def recipe(self, node: Node) -> Recipe:
        key = (node.span, node.asset, self._era(node.span, node.day))
        if key not in self._recipes:
            asset, study = self.asset(node), self.study_on(node.span, node.day)
            code, values = self._code(node.span, node.asset), dict(self._settings(key[-1], asset.stage))
            if asset.stage >= Stage.VERDICT:
                values["schedule.looks"] = study.schedule.looks if self.is_on_the_long_run(node) else None
            question = digest(question_of(study), hash_probe()) if node.asset == REPLICATES else None
            self._recipes[key] = Recipe(digest(code, values), code, values, question)
        return self._recipes[key]

    def expected_files(self, span: Span, day: Day) -> list[Expected]:
        if (key := (span, self._era(span, day))) not in self._expected:
            nodes = [Node(span, name, day) for name in self.assets[span] if name != ROWS]
            self._expected[key] = [
                Expected(table, self.recipe(node).digest, self.asset(node).is_cache, self.is_on_the_long_run(node))
                for node in nodes
                for table in self.asset(node).tables
            ]
        return self._expected[key]

    def version(self, span: Span, name: str) -> str:
        """Of the first partition, which nothing that comes later changes."""
        return self.recipe(Node(span, name, self.study.schedule.start if is_daily(self.study) else None)).digest

    def provenance(self, node: Node, days: dict[str, str], about: dict[str, Any] | None = None) -> Provenance:
        recipe = self.recipe(node)
        rows = next(iter(days.values())) if node.asset == ROWS else input_digest(days)
        about = (about or {}) | ({"question": recipe.question} if recipe.question else {})
        return Provenance(
            recipe.digest, rows, self.study.name, code=recipe.code, values=recipe.values, days=days, about=about
        )

    @property
    def history_recipe(self) -> str:
        return digest(code_fingerprint("uplift_assets.results.history"), self.version(DAY, "scores"))
