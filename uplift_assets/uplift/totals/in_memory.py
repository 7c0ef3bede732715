"""The totals of one model's curve, from arrays that are already valid. The passes are those over DuckDB's rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from uplift_assets.errors import InputError, listing
from uplift_assets.inputs.arms import Arms
from uplift_assets.stats.groups import EVERYBODY
from uplift_assets.stats.sums import sum_by_arm
from uplift_assets.study import Study
from uplift_assets.study.dates import ALL_DATES
from uplift_assets.totals.clients import Clients
from uplift_assets.totals.sums import ALL, Scope, SegmentTotals
from uplift_assets.uplift import parts
from uplift_assets.uplift.batches import BATCH_ROWS, Record, Stream
from uplift_assets.uplift.columns import Columns
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.totals.passes import first_pass, summing_passes
from uplift_assets.uplift.totals.rankings import Shape
from uplift_assets.warehouse.resources import Allowance, one_blas_thread

_ONE_NUMBER = Shape(groups=1, ranked_groups=1, days=0, is_audited=False, is_bare=True)


class ArrayStream(Stream):
    def __init__(self, design: Design, arrays: dict[str, np.ndarray]) -> None:
        study, folds = design.study, int(arrays["fold_index"].max()) + 1 if "fold_index" in arrays else 1
        columns, everybody = Columns.of(study, Arms(design.arms, {}, [])), Clients(EVERYBODY, np.empty(0, np.uint64))
        super().__init__(Allowance.of(study.resources), design, columns, everybody, np.zeros(1, np.uint64), folds)
        self._arrays = arrays

    def records(self) -> Iterator[Record]:
        for start in range(0, self.design.rows, BATCH_ROWS):
            yield Record({name: values[start : start + BATCH_ROWS] for name, values in self._arrays.items()}, start)

    def quantiles(self, column: str, shares: list[float], every: int) -> list[float] | None:
        return list(np.quantile(self._arrays[column], shares, method="inverted_cdf"))


def _arm_totals(study: Study, arms: list[str], arrays: dict[str, np.ndarray]) -> pa.Table:
    """The columns of sql/arm_totals.sql that a curve needs, for one date and stratum."""
    outcome = arrays[f"outcome:{study.objective}"]
    rows, weight, total = sum_by_arm(arrays["arm_index"], outcome, arrays.get("weight", np.empty(0)), len(arms))
    if not rows.all():
        raise InputError(f"No row with a prediction is in the arm {listing(np.array(arms)[rows == 0])}.")
    same = {"date": 0, "stratum": 0, "complete": True}
    same |= {f"least:{study.objective}": outcome.min(), f"most:{study.objective}": outcome.max()}
    sums = {"arm": arms, "row_count": rows, "weight": weight, f"sum:{study.objective}": total}
    return pa.table(sums | {name: np.full(len(arms), value) for name, value in same.items()})


def totals_of_arrays(study: Study, arms: list[str], arrays: dict[str, np.ndarray]) -> SegmentTotals:
    """`arrays` are named as the columns of the view `arm_rows`."""
    design = Design(study, arms, [], _arm_totals(study, arms, arrays))
    stream = ArrayStream(design, arrays)
    with one_blas_thread():
        sums = dict(summing_passes(stream, first_pass(stream, _ONE_NUMBER, {}), _ONE_NUMBER))
    scope = Scope(design.rows, [], ALL_DATES, {}, arms)
    return SegmentTotals(ALL, scope, design.rows, EVERYBODY, [], {parts.ARM_TOTALS: design.arm_totals}, sums)
