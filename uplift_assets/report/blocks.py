"""What a result says, as notices and tables of plain text. The terminal, Markdown and HTML all print these."""

from dataclasses import dataclass
from typing import Any

from uplift_assets.errors import counted
from uplift_assets.results import words
from uplift_assets.results.result import Result
from uplift_assets.results.tables import Row, main_rows, records
from uplift_assets.study.losses import FORECAST_METRICS
from uplift_assets.study.settings import Measure

MOST_ROWS = 300


@dataclass(frozen=True)
class Notice:
    status: str  # a verdict or a check's status
    label: str
    text: str


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the others hold numbers
    note: str = ""


def _cell(row: Row | None, *, signed: bool = False) -> str:
    if row is None:
        return "–"
    numbers = (float("nan") if row[name] is None else row[name] for name in ("estimate", "low", "high"))
    return words.with_interval(*numbers, signed=signed)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


class Blocks:
    def __init__(self, result: Result) -> None:
        self.result, self.study, self.measure = result, result.study, result.study.verdict_measure
        main = main_rows(result.metrics)
        self._metrics = {
            (row["model"], Measure(*(row[name] for name in Measure._fields))): row for row in records(main)
        }
        self._verdicts, self._checks = records(result.verdicts), records(result.checks)

    def metric(self, model: str, *measure: Any) -> Row | None:
        return self._metrics.get((model, Measure(*measure)))

    @property
    def scope(self) -> str:
        result = self.result
        parts = [counted(result.rows, "row"), counted(result.clients, "client")]
        if result.dates:
            parts.append(str(result.dates))
        if self.study.estimate.replicates:
            parts.append(f"{words.percent(self.study.estimate.confidence)} intervals")
        return ", ".join(parts)

    def notices(self) -> list[Notice]:
        """The answer, then whatever should give pause."""
        notices = [
            Notice(row["verdict"], _spaced(row["verdict"]), row["reason"])
            for row in self._verdicts
            if row["baseline"] == self.study.baseline
        ]
        if not notices:
            why = "In a scheduled study only the longest window carries one." if self.study.challengers else ""
            notices.append(Notice("undecided", "no verdict", why or "There is no second model to compare with."))
        said = " ".join(notice.text for notice in notices)
        for status, label in (("fail", "check {} failed"), ("warn", "warning from {}")):
            notices += [
                Notice(status, label.format(row["check"]), row["detail"])
                for row in self._checks
                if row["status"] == status and row["detail"] not in said
            ]
        if self.study.data.design == "observational":
            text = "This was no randomised trial. The result assumes no hidden confounding: nothing but the covariates"
            notices.append(Notice("warn", "observational", f"{text} swayed both who got an arm and how they did."))
        return notices

    def summary(self) -> list[Table]:
        return [table for table in (self.verdicts(), self.models()) if table.rows]

    def verdicts(self) -> Table:
        rows = [[r["model"], r["baseline"], _spaced(r["verdict"]), _cell(r, signed=True)] for r in self._verdicts]
        return Table(
            f"Difference in {words.verdict_quantity(self.study)}",
            ["model", "against", "verdict", "difference"],
            rows,
            3,
        )

    def models(self) -> Table:
        study, outcome = self.study, self.study.objective
        columns: dict[str, Any]
        if study.kind == "forecast":
            columns = {metric.label: (name, outcome) for name, metric in FORECAST_METRICS.items()}
        else:
            columns = {
                f"gain at {words.place(axis, at)}": ("gain", outcome, None, axis, at)
                for axis, at in study.spending_limits[:1]
            }
            columns |= {"RAS gain": ("ras_gain", outcome), "RAS-AUCC": ("ras_aucc", outcome), "Qini": ("qini", outcome)}
        table = self._by_model("Each model", columns)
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
        names = {"Qini": "qini", "AUUC": "auuc", "Dini": "dini", "AUCC": "aucc", "AUTOC": "autoc", "MT-AUCC": "mt_aucc"}
        note = "Means over the arms, but for MT-AUCC. A random order scores 0, except on AUCC (1) and MT-AUCC (0.5)."
        return self._by_model("Ranking scores", {k: (m, self.study.objective) for k, m in names.items()}, note)

    def budgets(self) -> Table:
        study, rows = self.study, []
        objective, *others = study.data.outcomes or [""]
        columns = {
            "spent": ("spent", None),
            f"{objective} gain": ("gain", objective),
            "ROI": ("roi", objective),
            "over flat": ("lift", objective),
            "promised": ("promised_gain", objective),
            **{f"{outcome} gain": ("gain", outcome) for outcome in others},
        }
        for axis, at in study.spending_limits:
            for model in [*study.models, "best_mix", "flat"]:
                found = {label: self.metric(model, *key, None, axis, at) for label, key in columns.items()}
                cells = [
                    words.digits(row["estimate"]) if row and label in ("spent", "promised") else _cell(row)
                    for label, row in found.items()
                ]
                if found["spent"]:
                    rows.append([words.place(axis, at) if model == next(iter(study.models)) else "", model, *cells])
        note = "Per unit of the whole population, against giving everybody control."
        return Table("At each budget", ["limit", "model", *columns], rows[:MOST_ROWS], 2, note)

    def checks(self) -> Table:
        rows = [[r["check"], r["model"] or "", _spaced(r["status"]), r["detail"]] for r in self._checks]
        return Table("Checks", ["check", "model", "status", "what was seen"], rows, 4)

    def check_counts(self) -> str:
        counts = self.result.checks["status"].value_counts()
        labels = {"pass": "passed", "warn": "warned", "fail": "failed", "not_assessable": "could not be assessed"}
        return "Checks: " + ", ".join(f"{counts[s]} {label}" for s, label in labels.items() if s in counts) + "."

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
