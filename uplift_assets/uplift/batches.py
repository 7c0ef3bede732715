"""The rows in use, as a stream of NumPy arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uplift_assets.stats.groups import EACH_ALONE_UP_TO, HASHED_GROUPS
from uplift_assets.stats.sketch import scramble
from uplift_assets.stats.sums import places_in
from uplift_assets.study.models import Points
from uplift_assets.totals.clients import Clients, client_column
from uplift_assets.uplift.columns import Columns
from uplift_assets.uplift.design import Design
from uplift_assets.warehouse.database import Warehouse, filled, quoted
from uplift_assets.warehouse.progress import progress
from uplift_assets.warehouse.resources import Allowance

BATCH_ROWS = 61_440 + 8  # not a power of two, whose lines would all fall on the same cache sets


def row_hashes(rows: np.ndarray, count: int) -> np.ndarray:
    """For rows with no id, from their numbers. Groups go by a hash's last bits, so its best ones are moved there."""
    if count <= EACH_ALONE_UP_TO:
        return rows
    mixed = scramble(rows)
    return np.asarray((mixed & ~np.uint64(1023)) | (mixed >> np.uint64(54)))


class Record(NamedTuple):
    columns: dict[str, np.ndarray]
    first_row: int


class Batch:
    """One stretch of rows as arrays, made by the thread that works on it."""

    def __init__(self, stream: "Stream", record: Record, *, sort_by_group: bool) -> None:
        self.design, self._stream, self._columns = stream.design, stream, record.columns
        self.size, self.first_row = len(record.columns["arm_index"]), record.first_row
        self._points: dict[tuple[str, float], Points] = {}
        self._order: np.ndarray | None = None
        if sort_by_group:
            # Sums are far larger than the cache; in this order each stretch of them is fetched once.
            self._order = np.argsort(self.group.astype(np.uint16), kind="stable")
            self.group = self.group.take(self._order)
        self.numbers = stream.columns.numbers(self._view, self.size)
        self.measures = self.numbers[stream.columns.measures]
        self.arm = self._column("arm_index")
        self.weight = self._column("weight") if self.design.study.data.weight else np.ones(self.size)
        self.fold = self._column("fold_index") if stream.folds > 1 else None
        self.zeros = np.zeros(self.size, np.uint32)
        self.cell = stream.cell_of(self._column("cell_hash")) if self.design.cell_count > 1 else self.zeros

    def _view(self, name: str) -> np.ndarray:
        values = self._columns[name]
        return np.asarray(values if self._order is None else values.take(self._order))

    def _column(self, name: str) -> np.ndarray:
        return np.require(self._view(name), requirements="W")  # a read-only array would need kernels of its own

    @property
    def client_hash(self) -> np.ndarray:
        if client_column(self.design.study):
            return self._column("client_hash")
        rows = np.arange(self.first_row, self.first_row + self.size, dtype=np.uint64)
        return row_hashes(rows if self._order is None else rows.take(self._order), self.design.rows)

    def groups_among(self, hashed_groups: int) -> np.ndarray:
        """Each row's group, if clients were hashed into so many, a power of two."""
        groups, followed_hashes = self._stream.clients
        first_followed = 0 if groups.clients <= EACH_ALONE_UP_TO else hashed_groups
        return places_in(followed_hashes, self.client_hash, first_followed, hashed_groups)

    @cached_property
    def group(self) -> np.ndarray:
        if len(self._stream.clients.groups) == 1:
            return np.zeros(self.size, np.uint32)
        return self.groups_among(HASHED_GROUPS)

    def propensity(self) -> np.ndarray:
        """Of the arm that each row got, in a randomised trial."""
        if self.design.study.data.propensity:
            return self._column("propensity")
        return self.design.propensities.take(self.cell * len(self.design.arms) + self.arm)

    def points(self, model: str, rate: float = 0.0) -> Points:
        if (model, rate) not in self._points:
            self._points[model, rate] = self._stream.columns.points(model, self.design.prices, self.numbers, rate)
        return self._points[model, rate]


class Stream(ABC):
    def __init__(
        self,
        allowance: Allowance,
        design: Design,
        columns: Columns,
        clients: Clients,
        cell_hashes: np.ndarray,
        folds: int,
    ) -> None:
        self.allowance, self.design, self.columns, self.clients, self.folds = allowance, design, columns, clients, folds
        self.cell_hashes, self._cells_by_hash = cell_hashes, np.argsort(cell_hashes).astype(np.uint32)

    def cell_of(self, hashes: np.ndarray) -> np.ndarray:
        return self._cells_by_hash.take(places_in(self.cell_hashes[self._cells_by_hash], hashes, 0, 1))

    @abstractmethod
    def records(self) -> Iterator[Record]: ...

    @abstractmethod
    def quantiles(self, column: str, shares: list[float], every: int) -> list[float] | None:
        """They may come from a sample of one in `every` values. None if that is empty."""

    def run(self, label: str, work: Callable[[Batch], None], *, sort_by_group: bool = False) -> None:
        """One pass over the rows. `work` is called from several threads."""

        def counted(record: Record) -> int:
            work(batch := Batch(self, record, sort_by_group=sort_by_group))
            return batch.size

        with progress(label, self.design.rows, " rows") as advance:
            for done in self.allowance.map(counted, self.records()):
                advance(done)


class QueryStream(Stream):
    """Reads the view `used_rows`. A study that fits in memory is read from DuckDB only once."""

    def __init__(
        self,
        warehouse: Warehouse,
        design: Design,
        columns: Columns,
        clients: Clients,
        cell_hashes: np.ndarray,
        folds: int,
    ) -> None:
        super().__init__(warehouse.allowance, design, columns, clients, cell_hashes, folds)
        self.warehouse = warehouse
        self._held: list[Record] | None = None

    def _select(self) -> str:
        data = self.design.study.data
        is_needed = {
            "arm_index": True,
            "hash(client) as client_hash": client_column(self.design.study),
            "hash(day, stratum) as cell_hash": self.design.cell_count > 1,
            "weight": data.weight,
            "propensity": data.propensity,
            "fold_index": self.folds > 1,
        }
        numbers = dict.fromkeys(quoted(name) for name in self.columns.names if name)
        return f"select {', '.join([*numbers, *filter(is_needed.get, is_needed)])} from used_rows"

    def records(self) -> Iterator[Record]:
        if self._held is not None:
            yield from self._held
            return
        width = len(self.columns.names) + 4
        fits = 8 * width * self.design.rows < self.allowance.memory // 5
        held, first_row = [], 0
        for batch in self.warehouse.connection.sql(self._select()).to_arrow_reader(BATCH_ROWS // (1 + width // 64)):
            record = Record({name: batch[name].to_numpy() for name in batch.schema.names}, first_row)
            if fits:
                held.append(record)
            yield record
            first_row += len(batch)
        if first_row != self.design.rows:
            raise RuntimeError("The input changed while it was being read. Run again once it is written.")
        self._held = held if fits else None

    def quantiles(self, column: str, shares: list[float], every: int) -> list[float] | None:
        select = filled("regressor_quantiles", regressor=quoted(column), every=str(every), quantiles=str(shares))
        ((found,),) = self.warehouse.rows(select)
        return found
