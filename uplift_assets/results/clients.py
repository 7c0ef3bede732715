"""Which clients get sums of their own."""

import numpy as np

from uplift_assets.stats.resampling import GROUPS, Slots
from uplift_assets.study import Study
from uplift_assets.warehouse.database import Warehouse

_NAMED_PER_STAKE = 16


def client_column(study: Study) -> str | None:
    """With no client, a unit is its own client; with neither, a row is."""
    return "client" if study.data.client else "unit" if study.data.unit else None


def sum_by_client(warehouse: Warehouse, totals: str, view: str, rows: int) -> None:
    """Run the SQL file `totals`, which reads `view`."""
    if len(warehouse.parts_for(rows)) > 1:
        ((rows,),) = warehouse.rows(f"select approx_count_distinct(client) from {view}")
    warehouse.keep_in_parts(totals, rows)


def find_slots(warehouse: Warehouse, totals: str, stakes: list[str]) -> Slots:
    """Name every client of a small study; of a large one, those with the most of each stake."""
    ((clients,),) = warehouse.rows(f"select count(*) from {totals}")
    most = GROUPS if clients <= GROUPS else _NAMED_PER_STAKE
    named: dict[int, str] = {}
    for stake in stakes[:1] if clients <= GROUPS else stakes:
        named |= warehouse.rows(f"select client_hash, client from {totals} order by {stake} desc, 1 limit {most}")
    hashes = sorted(named)
    return Slots(clients, [named[key] for key in hashes], np.array(hashes, np.uint64))
