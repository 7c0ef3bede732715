"""Every check's findings on a result, whose models may have been live on different days."""

import pandas as pd

from uplift_assets.results.checks import Finding, valid_rows
from uplift_assets.results.method import Method
from uplift_assets.results.stretches import Summed
from uplift_assets.results.tables import records


def _on_its_days(summed: Summed, finding: Finding) -> Finding:
    return finding._replace(detail=f"On {summed.stretch.dates}: {finding.detail}")


def check_findings(method: Method, every: list[Summed]) -> list[dict[str, list[Finding]]]:
    """For each stretch, by check. A later one gives only what is about its own models, or is amiss."""
    first, *later = (method.judge(each.stretch.study, each.totals) for each in every)
    found = [{"schema": [valid_rows(every[0].totals.scope)], **first}]
    for summed, by_check in zip(every[1:], later, strict=True):
        own = {
            name: [
                _on_its_days(summed, each)
                for each in findings
                if each.model in summed.stretch.measured or (not each.model and each.status in ("warn", "fail"))
            ]
            for name, findings in by_check.items()
        }
        found.append(own)
    return found


def together(by_stretch: list[dict[str, list[Finding]]]) -> dict[str, list[Finding]]:
    names = dict.fromkeys(name for each in by_stretch for name in each)
    return {name: [finding for each in by_stretch for finding in each.get(name, [])] for name in names}


def findings_in(checks: pd.DataFrame) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {}
    for row in records(checks):
        found.setdefault(row.pop("check"), []).append(Finding(**row))
    return found
