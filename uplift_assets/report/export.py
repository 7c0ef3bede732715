"""A result as a folder of files."""

import json
from contextlib import ExitStack
from pathlib import Path

from uplift_assets.files.atomic import AnyPath, replacing
from uplift_assets.files.release import VERSION
from uplift_assets.files.spreadsheet import write_csv
from uplift_assets.report.page import report_html
from uplift_assets.results.advice import advice
from uplift_assets.results.result import Result
from uplift_assets.results.tables import TABLES, as_arrow, records

# A result is passed around, and a URL or a query may hold a password.
_PRIVATE = {
    "data": {"path", "query", "database", "known_clients"},
    "models": {"__all__": {"path"}},
    "events": {"path"},
    "schedule": True,
}


def result_json(result: Result) -> str:
    tables = {
        name: records(getattr(result, name)) for name in ("verdicts", "guardrails", "checks", "metrics", "comparisons")
    }
    about = {
        "format": 1,
        "uplift_assets": VERSION,
        "study": result.study.model_dump(mode="json", exclude_defaults=True, exclude=_PRIVATE),  # type: ignore[arg-type]
        "first_date": result.dates.first,
        "last_date": result.dates.last,
        "advice": advice(result),
        "rows": result.rows,
        "clients": result.clients,
    }
    # JSON has no infinity.
    finite = json.loads(json.dumps(about | tables, default=str), parse_constant=lambda _: None)
    return json.dumps(finite, ensure_ascii=False) + "\n"


def write_folder(result: Result, folder: AnyPath, inputs: list[str]) -> None:
    """Every file is drafted before any is replaced, so a failure leaves the earlier result whole."""
    with ExitStack() as drafts:
        for name in TABLES:
            table = as_arrow(name, getattr(result, name))
            draft = drafts.enter_context(replacing(Path(folder, f"{name}.csv"), inputs))
            write_csv(draft, table.schema, table.to_batches(), for_excel=True)
        for name, text in (("result.json", result_json(result)), ("report.html", report_html(result))):
            drafts.enter_context(replacing(Path(folder, name), inputs)).write_text(text, encoding="utf-8")
