"""A study's assets: what each reads, which tables it writes, and which settings and code it rests on."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from uplift_assets.evaluation.methods import method_of
from uplift_assets.pipeline.fingerprints import code_fingerprint, digest
from uplift_assets.pipeline.provenance import Provenance, input_digest
from uplift_assets.pipeline.spans import DAY, Day, Span, is_daily, spans
from uplift_assets.pipeline.store import Entry
from uplift_assets.results.method import Aggregate
from uplift_assets.study import Study
from uplift_assets.study.dates import days_between
from uplift_assets.study.stages import Stage, settings_up_to
from uplift_assets.warehouse.database import sql_text

ROWS, VERDICT, REPORT, POLICY, HISTORY = "trial_rows", "verdict", "report", "policy", "history"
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


def window_sql(aggregate: Aggregate) -> str:
    return "window_client_totals" if aggregate.is_by_client else "window_dated_totals"


class Graph:
    def __init__(self, study: Study) -> None:
        self.study, self.method, self.spans = study, method_of(study), spans(study)
        plain = re.sub(r"[^A-Za-z0-9_]+", "_", study.name)
        self.name = plain if study.name.isascii() else f"{plain}_{digest(study.name)[:6]}"
        self.assets = {span: {asset.name: asset for asset in self._assets_of(span)} for span in self.spans}
        self._recipes: dict[tuple[Span, str], Recipe] = {}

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
        about = "The answer, and whether the data can be trusted; stored as `verdicts`, `guardrails` and `checks`."
        if not span.looks(study):
            about = f"The checks alone, stored as `checks`. The answer is in `{self.spans[-1].name}/verdict`."
        judges = [
            "uplift_assets.results.verdicts",
            "uplift_assets.results.advice",
            *(check.judge.__module__ for check in method.checks_for(study)),
        ]
        page = ["uplift_assets.report.page"]
        assets = [
            Asset(
                VERDICT, VERDICT, about, [totals, *tables], ["verdicts", "guardrails", "checks"], Stage.VERDICT, judges
            ),
            Asset(
                REPORT,
                REPORT,
                "The page to read and pass on.",
                [*tables, Parent(VERDICT)],
                [REPORT],
                Stage.VERDICT,
                page,
            ),
        ]
        if method.follow_up and span.looks(study) and study.verdict_limit and "ras" in study.estimate.curves:
            about = "The rule to deploy: the winner's, or else the baseline's. A trial that failed a check gives none."
            modules = [method.follow_up.__module__, "uplift_assets.results.result"]
            assets.append(Asset(POLICY, POLICY, about, [totals, Parent(VERDICT)], [POLICY], Stage.VERDICT, modules))
        return assets

    def asset(self, node: Node) -> Asset:
        return self.assets[node.span][node.asset]

    def entries(self, node: Node) -> list[Entry]:
        return [Entry(node.span, table, node.day) for table in self.asset(node).tables]

    def days(self, node: Node) -> list[Day]:
        """Those whose rows it rests on."""
        start = self.study.schedule.start
        if start and node.day and self.reads_earlier_days(self.asset(node)):
            return [*days_between(start, node.day)]
        return node.span.days(self.study, node.day)

    def reads_earlier_days(self, asset: Asset) -> bool:
        """Where a client keeps its first predictions, those may be from any day of the trial."""
        return is_daily(self.study) and self.study.decision.assign == "client" and asset.step not in (ROWS, AGGREGATES)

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

    def recipe(self, span: Span, name: str) -> Recipe:
        """The rows' own recipe is left out of later ones: rows read again to the same values change nothing."""
        if (span, name) not in self._recipes:
            asset = self.assets[span][name]
            earlier = [self.recipe(DAY if p.is_daily else span, p.asset) for p in asset.parents if p.asset != ROWS]
            own = code_fingerprint(*asset.modules), asset.sql_file and sql_text(asset.sql_file)
            code, values = digest(own, [recipe.code for recipe in earlier]), settings_up_to(self.study, asset.stage)
            if asset.stage >= Stage.VERDICT:
                looks = span.looks(self.study)
                values["schedule.looks"] = looks and looks.days
            self._recipes[span, name] = Recipe(digest(code, values), code, values)
        return self._recipes[span, name]

    def provenance(
        self, span: Span, name: str, days: dict[str, str], about: dict[str, Any] | None = None
    ) -> Provenance:
        recipe = self.recipe(span, name)
        rows = next(iter(days.values())) if name == ROWS else input_digest(days)
        return Provenance(
            recipe.digest, rows, self.study.name, code=recipe.code, values=recipe.values, days=days, about=about or {}
        )

    @property
    def history_recipe(self) -> str:
        scores = self.recipe(DAY, "scores")
        return digest(code_fingerprint("uplift_assets.results.history"), scores.digest)
