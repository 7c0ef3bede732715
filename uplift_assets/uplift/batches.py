"""The rows in use, streamed from DuckDB as NumPy arrays."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from uplift_assets.results.clients import client_column
from uplift_assets.stats.resampling import GROUPS, Slots
from uplift_assets.stats.sketch import scramble
from uplift_assets.stats.sums import places_in
from uplift_assets.study import Study
from uplift_assets.study.models import SCORE
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.layout import Layout
from uplift_assets.warehouse.database import Warehouse
from uplift_assets.warehouse.progress import progress

BATCH_ROWS = 61_440 + 8  # not a power of two, whose lines would all fall on the same cache sets


def read_numbers(column: Callable[[str], np.ndarray], size: int, layout: Layout, first_line: int = 0) -> np.ndarray:
    numbers = np.empty((len(layout.columns), size))
    for line in range(first_line, len(layout.columns)):
        numbers[line] = 0 if line in layout.unpredicted else column(layout.columns[line])
    return numbers


def predicted_points(study: Study, layout: Layout, rates: np.ndarray, model: str, numbers: np.ndarray) -> np.ndarray:
    """(value, cost) × arms × rows. A bare score is the value of a move that costs 1."""
    points = np.empty((2, len(rates), numbers.shape[1]))
    if not study.models[model].promises:
        points[0], points[1] = numbers[layout.predictions[model, SCORE]], [[0], [1]]
        return points
    np.multiply(numbers[layout.predictions[model, study.objective]], study.sign, out=points[0])
    basis = numbers[layout.predictions[model, study.cost.basis]] if study.cost.basis else 1
    np.multiply(rates[:, None], basis, out=points[1])
    return points


class Batch:
    """One stretch of rows as arrays, made by the thread that works on it."""

    def __init__(self, stream: "Stream", record: pa.RecordBatch, first_row: int, by_slot: bool) -> None:
        design = stream.design
        self._record, self._stream, self._points = record, stream, dict[str, np.ndarray]()
        self.size, self.first_row = len(record), first_row
        self._order: np.ndarray | None = None
        if by_slot:
            # Sums are far larger than the cache; in this order each stretch of them is fetched once.
            self._order = np.argsort(self.slot.astype(np.uint16), kind="stable")
            self.slot = self.slot.take(self._order)
        self.numbers = read_numbers(self._view, self.size, stream.layout)
        self.outcomes = self.numbers[stream.layout.outcomes]
        self.arm = self._column("arm_index")
        self.weight = self._column("weight") if design.study.data.weight else np.ones(self.size)
        self.fold = self._column("fold_index") if stream.folds > 1 else None
        self.nowhere = np.zeros(self.size, np.uint32)
        self.cell = places_in(design.cells, self._column("cell"), 0, 1) if len(design.cells) > 1 else self.nowhere

    def _view(self, name: str) -> np.ndarray:
        values = self._record[name].to_numpy()
        return values if self._order is None else values.take(self._order)

    def _column(self, name: str) -> np.ndarray:
        return np.require(self._view(name), requirements="W")  # a read-only array would need kernels of its own

    @cached_property
    def slot(self) -> np.ndarray:
        slots = self._stream.slots
        if client_column(self._stream.design.study):
            return slots.of(self._column("client_hash"))
        rows = np.arange(self.first_row, self.first_row + self.size, dtype=np.uint64)
        return (rows if slots.clients <= GROUPS else scramble(rows) >> np.uint64(54)).astype(np.uint32)

    def chance(self) -> np.ndarray:
        """Of the arm that each row got, in a randomised trial."""
        design = self._stream.design
        if design.study.data.propensity:
            return self._column("propensity")
        return design.chances.take(self.cell * len(design.arms) + self.arm)

    def points(self, model: str) -> np.ndarray:
        if model not in self._points:
            design, layout = self._stream.design, self._stream.layout
            self._points[model] = predicted_points(design.study, layout, design.rates, model, self.numbers)
        return self._points[model]


class Stream:
    def __init__(self, warehouse: Warehouse, design: Design, layout: Layout, slots: Slots, folds: int) -> None:
        self.warehouse, self.design, self.layout, self.slots, self.folds = warehouse, design, layout, slots, folds
        self._held: list[tuple[pa.RecordBatch, int]] | None = None

    @cached_property
    def _select(self) -> str:
        data, layout = self.design.study.data, self.layout
        optional = {
            "hash(client) as client_hash": client_column(self.design.study),
            "cell": len(self.design.cells) > 1,
            "weight": data.weight,
            "propensity": data.propensity,
            "fold_index": self.folds > 1,
        }
        columns = [name for line, name in enumerate(layout.columns) if line not in layout.unpredicted]
        return f"select arm_index, {', '.join(columns + [name for name in optional if optional[name]])} from used_rows"

    def _records(self) -> Iterator[tuple[pa.RecordBatch, int]]:
        if self._held is not None:
            yield from self._held
            return
        width = len(self.layout.columns) + 4
        fits = 8 * width * self.design.rows < self.warehouse.allowance.memory // 5
        held, first_row = [], 0
        size = BATCH_ROWS // (1 + width // 64)
        for record in self.warehouse.connection.sql(self._select).to_arrow_reader(size):
            held += [(record, first_row)] * fits
            yield record, first_row
            first_row += len(record)
        if first_row != self.design.rows:
            raise RuntimeError("The input changed while it was being read. Run again once it is written.")
        self._held = held if fits else None

    def run(self, label: str, work: Callable[[Batch], None], *, by_slot: bool = False) -> None:
        """One pass over the rows. `work` is called from several threads."""

        def counted(stretch: tuple[pa.RecordBatch, int]) -> int:
            work(Batch(self, *stretch, by_slot))
            return len(stretch[0])

        with progress(label, self.design.rows, " rows") as advance:
            for done in self.warehouse.allowance.map(counted, self._records()):
                advance(done)
