"""Summing by client, and choosing the clients that are followed one by one."""

from typing import NamedTuple

import numpy as np

from uplift_assets.stats.groups import EACH_ALONE_UP_TO, Groups
from uplift_assets.study import Study
from uplift_assets.warehouse.database import Warehouse, filled

FOLLOWED_PER_ORDER = 16


class Clients(NamedTuple):
    groups: Groups
    followed_hashes: np.ndarray  # ascending, like `groups.followed`


def id_column(study: Study) -> str | None:
    """With no client, a unit is its own client; with neither, a row is."""
    if study.data.client:
        return "client"
    return "unit" if study.data.unit else None


def client_column(study: Study) -> str | None:
    """What is resampled: whatever was randomised whole."""
    if study.data.randomised_by == "date":
        return "block" if study.data.block else "day"
    return id_column(study)


def sum_by_client(warehouse: Warehouse, sql_file: str, view: str, rows: int) -> str:
    """Run a SQL file that groups `view` by client, in parts if memory needs it. Returns the table's name."""
    if len(warehouse.parts_for(rows)) > 1:
        ((rows,),) = warehouse.rows(f"select approx_count_distinct(client) from {view}")
    return warehouse.hold(sql_file, *warehouse.parts_for(rows))


def rows_in(warehouse: Warehouse, totals: str) -> int:
    return int(warehouse.rows(f"select coalesce(sum(row_count), 0) from {totals}")[0][0])


def follow_clients(warehouse: Warehouse, client_totals: str, orders: list[str]) -> Clients:
    """Every client of a small study; of a large one, those that come first in each order, which is SQL."""
    ((clients,),) = warehouse.rows(f"select count(*) from {client_totals}")
    most = FOLLOWED_PER_ORDER
    if clients <= EACH_ALONE_UP_TO:
        most, orders = EACH_ALONE_UP_TO, orders[:1]
    followed: dict[int, str] = {}
    for order in orders:
        followed |= warehouse.rows(filled("followed_clients", client_totals=client_totals, size=order, most=str(most)))
    return Clients(Groups.of(clients, followed), np.array(sorted(followed), np.uint64))
