"""Findings, for all rows and each segment, laid out as an Evaluation."""

from typing import Any

import numpy as np
import pyarrow as pa

from uplift_assets.errors import counted, listing
from uplift_assets.results.concentration import Concentration
from uplift_assets.results.estimates import Pair, Row, curves_table, differences, estimate_rows
from uplift_assets.results.evaluation import Evaluation
from uplift_assets.results.findings import Check, Curve, Findings, Statistic, rivals, verdict_measure
from uplift_assets.results.segments import ALL
from uplift_assets.results.tables import TABLES, table_from_rows
from uplift_assets.results.verdicts import Looks, verdict_row
from uplift_assets.study import Study
from uplift_assets.study.dates import Dates, days_between


class Assembly:
    """Takes segments one at a time, so that only one segment's replicates are held."""

    def __init__(self, study: Study, findings: Findings, looks: Looks | None) -> None:
        """With `looks` None there is no verdict."""
        self._study, self._all = study, findings
        self._rows: dict[str, list[Row]] = {name: [] for name in TABLES if name != "curves"}
        self._curves: list[tuple[str, Curve]] = []
        pairs = list(differences(study, findings.statistics))
        self._decide(pairs, looks)
        self._trend()
        self.add(ALL, findings, pairs)

    def add(self, segment: str, findings: Findings, pairs: list[Pair] | None = None) -> None:
        own: list[Pair] = [(None, statistic) for statistic in findings.statistics]
        pairs = pairs or list(differences(self._study, findings.statistics))
        self._rows["metrics"] += estimate_rows(self._study, segment, findings, own)
        self._rows["comparisons"] += estimate_rows(self._study, segment, findings, pairs)
        self._curves += [(segment, curve) for curve in findings.curves]

    def add_empty(self, segment: str, why: str) -> None:
        shared = {"segment": segment, "resample": "client", "rows": 0, "clients": 0, "coverage": 0.0, "note": why}
        measure = verdict_measure(self._study)._asdict()
        self._rows["metrics"] += [{"model": model, **measure, **shared} for model in self._study.models]

    def _decide(self, pairs: list[Pair], looks: Looks | None) -> None:
        study, findings, measure = self._study, self._all, verdict_measure(self._study)
        changes = {(change.model, rival): change for rival, change in pairs if change.measure == measure}
        for model in sorted(study.models, key=lambda name: name == study.baseline):
            for rival in rivals(study, model):
                change, warning = changes.get((model, rival)), None
                if change and rival == study.baseline and len(findings.resampler.slots.names) > 1:
                    concentration = Concentration.of(findings, rival, change)
                    findings.statistics += concentration.statistics()
                    self._rows["influence"] += concentration.rows()
                    warning = concentration.warning()
                change = change or Statistic(model, measure, np.full(1, np.nan), 'estimate.curves leaves out "ras"')
                if looks:
                    self._rows["verdicts"].append(verdict_row(study, findings, rival, change, looks, warning))

    def _trend(self) -> None:
        resampler, measure = self._all.resampler, verdict_measure(self._study)
        self._rows["trend"] += [
            {"date": str(day), "model": statistic.model, "metric": measure.metric, "estimate": value}
            for statistic in self._all.statistics
            if statistic.measure == measure
            for day, value in zip(resampler.days, statistic.values[resampler.each_day], strict=True)
        ]

    def evaluation(self, dates: Dates, checks: list[Check]) -> Evaluation:
        findings = self._all
        self._rows["checks"] = [check._asdict() for check in checks + findings.checks]
        return Evaluation(
            study=self._study,
            dates=dates,
            rows=findings.rows,
            clients=findings.slots.clients,
            curves=curves_table(self._curves),
            totals={**findings.totals, "client_totals": _client_totals(findings)},
            policies=findings.policies,
            **{name: table_from_rows(name, rows) for name, rows in self._rows.items()},
        )


def _client_totals(findings: Findings) -> dict[str, Any]:
    slots = findings.slots
    names = [None] * (len(slots) - len(slots.names)) + slots.names
    return {"group": slots.group_of_slot, "client": pa.array(names, pa.string()), "size": findings.slot_rows}


def missing_days(study: Study, dates: Dates, present: set[object]) -> Check:
    assert dates.first and dates.last
    expected = [day for day in days_between(dates.first, dates.last) if day not in study.data.skip_dates]
    if missing := [day for day in expected if day not in present]:
        detail = (
            f"No rows for {listing(missing)}: the result covers {len(expected) - len(missing)} of "
            f"{counted(len(expected), 'day')}. Deliver them, or list them in data.skip_dates."
        )
        return Check("missing_days", "warn", detail, len(missing), 0)
    return Check("missing_days", "pass", f"Every day of {dates} has rows.", 0, 0)
