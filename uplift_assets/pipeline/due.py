"""Looking at the clock, the input and the store, to ask the plan what is due."""

from collections.abc import Collection
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from uplift_assets.errors import listing
from uplift_assets.pipeline import history
from uplift_assets.pipeline.arrivals import find_arrivals
from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.graph import Graph, Node
from uplift_assets.pipeline.inventory import Inventory, collector_paused, take_inventory
from uplift_assets.pipeline.latest import find_latest
from uplift_assets.pipeline.plan import Plan, Request, make_plan
from uplift_assets.pipeline.retention import find_spare
from uplift_assets.pipeline.spans import day_name, is_daily
from uplift_assets.pipeline.store import Store
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES, Dates


def last_mature_day(study: Study, today: date) -> date:
    return today - timedelta(1 + study.days_to_mature)


def last_full_day(study: Study, *, scheduled: bool = False) -> date:
    """The last that can have matured. With `scheduled`, the last that the schedule has had its turn at."""
    wait = timedelta(hours=study.schedule.hour, minutes=2) if scheduled else timedelta()
    return last_mature_day(study, (datetime.now(ZoneInfo(study.data.timezone)) - wait).date())


@collector_paused()
def what_is_due(
    graph: Graph,
    dates: Dates = ALL_DATES,
    *,
    unattended: bool = False,
    retry: bool = False,
    failed: Collection[Node] = (),
) -> Plan:
    """A query is taken to give what it did when it was last polled."""
    store = Store(graph.study)
    request = Request(last_full_day(graph.study, scheduled=unattended), dates, unattended, retry, failed)
    arrivals, stored = find_arrivals(graph, store), take_inventory(graph, store)
    plan = make_plan(graph, arrivals, stored, request)
    plan.history_goal = _history_goal(graph, store, stored) if is_daily(graph.study) else None
    return plan


def _history_goal(graph: Graph, store: Store, stored: Inventory) -> str | None:
    wanted, latest, spare = (
        history.wanted_history(graph, stored),
        find_latest(graph, store, stored),
        find_spare(graph, stored),
    )
    is_done = wanted in (None, stored.files.get(history.ENTRY)) and latest.is_shown(store) and not any(spare)
    return None if is_done or not (stored.files or stored.refusals) else digest(wanted, latest.version, spare)


def kept_note(plan: Plan) -> list[str]:
    days = listing(map(day_name, plan.kept))
    return [f"Input for {days} has gone, in whole or in part. The stored rows are kept, and used."] if plan.kept else []
