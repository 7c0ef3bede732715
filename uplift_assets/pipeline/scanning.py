"""Reading some input only to learn which days it holds, and a digest of each day's rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from uplift_assets.errors import InputError, NoRowsError, refuse
from uplift_assets.inputs.events import events_source
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import trial_fields
from uplift_assets.inputs.files import list_files
from uplift_assets.inputs.history import delivered_dates
from uplift_assets.inputs.rows import join_predictions, own_sources
from uplift_assets.inputs.tables import Source
from uplift_assets.pipeline.fingerprints import code_fingerprint, digest
from uplift_assets.pipeline.graph import ROWS, Graph
from uplift_assets.pipeline.spans import DAY, day_name, is_daily
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates
from uplift_assets.study.lifetimes import as_of, changes
from uplift_assets.study.stages import Stage, settings_up_to
from uplift_assets.warehouse.database import hash_probe, warehouse_for


@dataclass
class Scanned:
    digests: dict[str, Any] = field(default_factory=dict)  # by the day's name
    last_event: str | None = None


def input_version(graph: Graph) -> str:
    """Whatever a scan rests on, beside the input itself."""
    study = graph.study
    lifetimes = [each.lifetime for each in [*study.models.values(), *study.arms.values()]]
    code = code_fingerprint(*graph.assets[DAY][ROWS].modules)
    return digest(code, settings_up_to(study, Stage.ROWS), lifetimes, study.data.skip_dates, hash_probe())


def without_side_files(study: Study) -> Study:
    inline = {name: model for name, model in study.models.items() if not model.path}
    return study.model_copy(update={"models": inline, "data": study.data.model_copy(update={"known_clients": None})})


def archived_lifetimes(study: Study) -> list[Dates]:
    """Those of the models that have ended, and whose files have all gone."""
    ended = [model for model in study.models.values() if model.path and model.until and model.until < date.today()]
    return [model.lifetime for model in ended if not list_files(study, model.path)]


def _eras(study: Study, source: Source, dates: Dates) -> list[tuple[Study, Dates]]:
    """Each run of dates in which nothing comes or goes, if it may have rows, with the study as it then was."""
    if not (starts := changes(study)) or not is_daily(study):
        return [(study, dates)]
    ends = [start - timedelta(1) for start in starts]
    eras = [Dates(first, last) for first, last in zip([None, *starts], [*ends, None], strict=True)]
    eras = [era for era in eras if era.overlaps(dates) and not any(map(era.overlaps, archived_lifetimes(study)))]
    if source.paths:
        with warehouse_for(study) as warehouse:
            days = delivered_dates(warehouse, study, source)
        eras = [era for era in eras if any(day in era for day in days)] if days else eras[-1:]
    else:
        eras = [era for era in eras if era.overlaps(Dates(study.schedule.start, date.today()))]
    return [(as_of(study, Dates(*[era.first or era.last] * 2)), era.within(dates)) for era in eras]


def scan(
    study: Study,
    source: Source,
    digests: Callable[..., dict[str, Any]],
    dates: Dates = ALL_DATES,
    *,
    joined: bool,
    into: Scanned | None = None,
) -> Scanned:
    """`joined` with the models' own files and the events. `into` keeps the days that were seen before a fault."""
    scanned = into or Scanned()
    for then, era in _eras(study, source, dates):
        events, then = (events_source(then), then) if joined else (None, without_side_files(then))
        with warehouse_for(then) as warehouse, reading_errors("The input"):
            try:
                found = join_predictions(
                    warehouse, then, source, trial_fields(then), own_sources(then, {}), era, events=events
                )
            except NoRowsError:
                continue
            scanned.digests |= digests(warehouse, "trial_rows", by_day=is_daily(then))
        refuse(found.faults)
        if is_daily(then) and day_name(None) in scanned.digests:
            raise InputError(f"{found.main.name}, column {then.data.date!r}: some dates are empty or unreadable.")
        scanned.last_event = str(found.event_reach.last) if found.event_reach.last else None
    return scanned
