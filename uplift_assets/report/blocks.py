"""What a result says, as notices and tables of plain text. The terminal, Markdown and HTML all print these."""

from dataclasses import dataclass
from typing import Any

from uplift_assets.errors import counted
from uplift_assets.report.brief import Brief
from uplift_assets.report.numbers import Numbers
from uplift_assets.report.paired import RANKING_SCORES
from uplift_assets.report.table import MOST_ROWS, Table
from uplift_assets.results import words
from uplift_assets.results.concentration import TOPS
from uplift_assets.results.differences import Range
from uplift_assets.results.guardrails import allowed_text
from uplift_assets.results.money import amount, for_whom
from uplift_assets.results.result import Result
from uplift_assets.results.tables import Row, records
from uplift_assets.study import Study
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.settings import AS_IT_STANDS

_UNNAMED = Study.model_fields["name"].default


@dataclass(frozen=True)
class Notice:
    status: str  # a verdict or a check's status
    label: str
    text: str


def _cell(row: Row | None, *, signed: bool = False) -> str:
    return words.with_interval(*Range.of(row or {}), signed=signed)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


class Blocks:
    def __init__(self, result: Result) -> None:
        self.result, self.study, self.numbers = result, result.study, Numbers(result)
        self.brief, self.metric = Brief(result, self.numbers), self.numbers.row
        self._verdicts, self._checks = records(result.verdicts), records(result.checks)
        self._name = None if self.study.name == _UNNAMED else self.study.name

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self._name, self.brief.advice.headline]))

    @property
    def scope(self) -> str:
        result = self.result
        dates = str(result.dates) if result.dates else None
        sizes = [counted(result.rows, "row"), counted(result.clients, "client"), dates]
        return ": ".join(filter(None, [self._name, ", ".join(filter(None, sizes))]))

    def notices(self) -> list[Notice]:
        """Each challenger's verdict."""
        against = [row for row in self._verdicts if row["baseline"] == self.study.baseline]
        against.sort(key=lambda row: row["model"] != self.brief.leader)
        return [Notice(row["verdict"], _spaced(row["verdict"]), row["reason"]) for row in against]

    def summary(self) -> list[Table]:
        tables = [self.verdicts(), self.guardrails(), self.models() if self.study.models else self.arms()]
        return [table for table in tables if table.rows and not self.brief.is_withheld]

    def verdicts(self) -> Table:
        rows = [[r["model"], r["baseline"], _spaced(r["verdict"]), _cell(r, signed=True)] for r in self._verdicts]
        header = ["model", "against", "verdict", "difference"]
        has_rule = any(map(self.study.is_rule, self.study.models)) and not self.study.verdict_limit
        note = "These intervals are wider than the plain ones in other tables, to keep false wins rare."
        if any(r["rows"] > self.result.rows for r in self._verdicts):
            since = min(r["since"] for r in self._verdicts)
            note += f" They are of all days since {since}, and the other tables of {self.result.dates}."
        note += " A rule and its rival are both read at the rule's spend." if has_rule else ""
        if any(r["wins_from"] is not None for r in self._verdicts):
            header.append("wins at budgets")
            for row, r in zip(rows, self._verdicts, strict=True):
                row.append(
                    "–" if r["wins_from"] is None else " to ".join(words.digits(r[e]) for e in ("wins_from", "wins_to"))
                )
        return Table(f"Difference in {words.verdict_quantity(self.study)}", header, rows, 3, note)

    def guardrails(self) -> Table:
        rows = [
            [
                r["model"],
                r["outcome"],
                allowed_text(self.study.guardrails[r["outcome"]]),
                r["bound"],
                _cell(r, signed=True),
            ]
            for r in records(self.result.guardrails)
        ]
        return Table("Guardrails", ["model", "outcome", "allowed", "bound", "change"], rows, 4)

    def arms(self) -> Table:
        study = self.study
        objective, *others = study.reported or [""]
        columns = {f"{objective} gain": ("ate", objective), "cost": ("arm_cost", None), "ROI": ("arm_roi", objective)}
        columns |= {"net gain": ("arm_net_gain", objective)} if study.decision.value else {}
        columns |= {f"{outcome} gain": ("ate", outcome) for outcome in others}
        arms = self.numbers.arms
        rows = [[arm, *(_cell(self.metric("flat", *key, arm)) for key in columns.values())] for arm in arms]
        return Table("Each arm, given to everybody", ["arm", *columns], rows, note="Per unit, against control.")

    def models(self) -> Table:
        study, outcome = self.study, self.study.objective
        columns: dict[str, Any]
        if study.kind == "forecast":
            columns = {metric.label: (name, outcome) for name, metric in FORECAST_METRICS.items()}
        else:
            columns = {}
            if limit := study.verdict_limit:
                columns[f"gain at {words.place(study, *limit)}"] = ("gain", outcome, None, *limit)
                columns["net gain"] = ("net_gain", outcome, None, *limit)
            columns |= {"RAS gain": ("ras_gain", outcome), "RAS-AUCC": ("ras_aucc", outcome)}
            if not study.decision.value:
                columns["Qini"] = ("qini", outcome)
        note = (
            "RAS gain is the gain over flat, averaged over all budgets. RAS-AUCC is that over the dearest arm's effect."
        )
        table = self._by_model("Each model", columns, note if study.kind == "uplift" else "")
        if study.kind == "forecast":
            table.header.append("rows predicted")
            for row, model in zip(table.rows, study.models, strict=True):
                row.append(words.percent((self.metric(model, "coverage", outcome) or {})["estimate"]))
        return table

    def _by_model(self, title: str, columns: dict[str, Any], note: str = "") -> Table:
        models = self.study.models
        columns = {label: key for label, key in columns.items() if any(self.metric(m, *key) for m in models)}
        rows = [
            [
                f"{name} ({model.version})" if model.version else name,
                *(_cell(self.metric(name, *k)) for k in columns.values()),
            ]
            for name, model in models.items()
        ]
        return Table(title, ["model", *columns], rows if columns else [], note=note)

    def ranking_metrics(self) -> Table:
        note = "Means over the arms, but for MT-AUCC. A random order scores 0, except on AUCC (1) and MT-AUCC (0.5)."
        return self._by_model("Ranking scores", {k: (m, self.study.objective) for k, m in RANKING_SCORES.items()}, note)

    @property
    def _money(self) -> dict[str, tuple[str, str | None]]:
        """By column: its metric and outcome."""
        objective = self.study.objective
        columns = {"spent": ("spent", None), f"{objective} gain": ("gain", objective)}
        return columns | ({"net gain": ("net_gain", objective)} if self.study.decision.value else {})

    def _at_limits(self, title: str, columns: dict[str, Any], note: str = "", cell: Any = _cell) -> Table:
        study, rows = self.study, []
        for limit in [*study.readings, AS_IT_STANDS] if columns else []:
            read = [
                name for name in [*study.models, "best_mix", "flat"] if self.metric(name, "spent", None, None, *limit)
            ]
            for model in read:
                cells = [cell(self.metric(model, *key, None, *limit)) for key in columns.values()]
                rows.append([words.place(study, *limit), model, *cells])
        return Table(title, ["limit", "model", *columns], rows[:MOST_ROWS], 2, note)

    def budgets(self) -> Table:
        others = {"ROI": "roi", "promised": "promised_gain"}
        columns = self._money | {label: (name, self.study.objective) for label, name in others.items()}

        def cell(row: Row | None) -> str:
            return words.digits(row["estimate"]) if row and row["metric"] == "promised_gain" else _cell(row)

        note = "Per unit of the whole population, against giving everybody control."
        return self._at_limits("At each budget", columns, note, cell)

    def side_outcomes(self) -> Table:
        columns = {outcome: ("gain", outcome) for outcome in self.study.reported[1:]}
        return self._at_limits("Side outcomes", columns, "Their change per unit, against giving everybody control.")

    def totals(self) -> Table:
        study = self.study
        title = f"In all, {for_whom(study)}" + (f", in {study.decision.currency}" if study.decision.currency else "")
        columns = self._money if study.decision.population else {}
        return self._at_limits(title, columns, cell=lambda row: amount(study, Range.of(row or {}), None, interval=True))

    def segments(self) -> Table:
        study, limit, metrics = self.study, self.study.verdict_limit, self.result.metrics
        if not (limit and study.data.segments):
            return Table("", [], [])
        columns = {label: (f"policy_{metric}", outcome) for label, (metric, outcome) in self._money.items()}
        found = {
            (r["segment"], r["model"], r["metric"], r["outcome"]): r
            for r in records(metrics[metrics["metric"].str.startswith("policy_") & (metrics["resample"] == "client")])
            if (r["axis"], r["at"]) == limit and r["segment"] != "all" and r["model"] in (*study.models, study.baseline)
        }
        rows = [
            [segment, model, *(_cell(found.get((segment, model, *key))) for key in columns.values())]
            for segment, model in dict.fromkeys(key[:2] for key in found)
        ]
        note = f"Per unit of each segment, under the one policy of all rows at {words.place(study, *limit)}."
        return Table("What the policy does in each segment", ["segment", "model", *columns], rows[:MOST_ROWS], 2, note)

    def checks(self) -> Table:
        worst_first = sorted(self._checks, key=lambda row: (row["status"] != "fail", row["status"] != "warn"))
        rows = [[r["check"], r["model"] or "", _spaced(r["status"]), r["detail"]] for r in worst_first]
        return Table("Checks", ["check", "model", "status", "what was seen"], rows, 4)

    def check_counts(self) -> str:
        counts = self.result.checks["status"].value_counts()
        labels = {"pass": "passed", "warn": "warned", "fail": "failed", "not_assessable": "could not be assessed"}
        return "Checks: " + ", ".join(f"{counts[s]} {label}" for s, label in labels.items() if s in counts) + "."

    def top_clients(self) -> Table:
        kinds = {"largest_contributors": "that gain most", "largest_clients": "with the most rows"}
        rows = [
            [model, kind, *(words.percent(self.numbers.range(model, *measure, top).estimate) for top in TOPS)]
            for model in self.study.challengers
            for axis, kind in kinds.items()
            if self.metric(model, *(measure := ("top_clients_share", self.study.objective, None, axis)), 1)
        ]
        note = "Their share of the difference. Over 100% means that the others, together, go the other way."
        return Table("What a few clients make up", ["model", "the clients", *(f"top {n}" for n in TOPS)], rows, 2, note)

    def influence(self) -> Table:
        """Clients are named by rank, since a page gets passed around."""
        by_model = self.result.influence.groupby("model", sort=False)
        rows = [
            [
                r["model"],
                f"client {r['rank']}",
                f"{r['size']:,.10g}",
                words.percent(r["share"]),
                words.digits(r["without"], signed=True),
            ]
            for r in records(self.result.influence.assign(rank=by_model.cumcount() + 1).query("rank <= 5"))
        ]
        header = ["model", "client", "rows", "share of the difference", "difference without it"]
        return Table(
            "The most influential clients", header, rows, 2, "Their ids are in the influence table, in this order."
        )
