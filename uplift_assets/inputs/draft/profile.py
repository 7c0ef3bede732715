"""A first look at every column of a file that has no study yet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError
from uplift_assets.inputs.draft.names import sounds_like
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.tables import Source, read_parts, read_table, source_files
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import MISSING, arm_key, name_key, tidy_label
from uplift_assets.study.sections import Data
from uplift_assets.warehouse.database import Warehouse, literal, open_warehouse
from uplift_assets.warehouse.resources import Allowance

_SAMPLE_CELLS, _SAMPLE_ROWS = 4_000_000, 200_000
_DATE = r"(\d{1,4}[-/.年 ]\w{1,9}[-/.月 ]\d{1,4})(?:[ T日].*)?"


@dataclass(frozen=True, eq=False)
class Column:
    """Of a sample of the rows, but for `is_unique`."""

    name: str
    code: np.ndarray  # each row's place among `values`, or −1 where it is empty
    values: list[str]
    numbers: np.ndarray | None  # with NaN for what is missing; None unless it holds numbers
    is_unique: bool

    @cached_property
    def labels(self) -> list[str]:
        """One for each arm that it would give, in order. Empty if there are too many."""
        found = {arm_key(value): tidy_label(value) for value in self.values[: 10 * limits.ARMS]}
        labels = [label for key, label in found.items() if key not in MISSING]
        return sorted(labels, key=lambda label: (len(label), label)) if len(labels) <= limits.ARMS else []

    @cached_property
    def arm_index(self) -> np.ndarray:
        """Each row's place among `labels`, or −1."""
        keys = {arm_key(label): at for at, label in enumerate(self.labels)}
        return np.array([*(keys.get(arm_key(value), -1) for value in self.values), -1])[self.code]

    @property
    def mean(self) -> float:
        return np.nan if self.numbers is None else float(np.nanmean(self.numbers))

    @property
    def has_gaps(self) -> bool:
        return bool((self.code < 0).any() if self.numbers is None else np.isnan(self.numbers).any())

    @property
    def is_whole(self) -> bool:
        """Text, or numbers with no fraction, as an id is."""
        return self.numbers is None or not np.nan_to_num(self.numbers % 1).any()

    @cached_property
    def days(self) -> np.ndarray | None:
        """A number for each row's day, if it holds dates."""
        if self.numbers is not None:  # a spreadsheet's serials, or as in 20260131
            least, most = np.nanmin(self.numbers), np.nanmax(self.numbers)
            is_a_date = 30_000 < least <= most < 60_000 or 19_700_000 < least <= most < 21_000_000
            return pd.factorize(self.numbers // 1)[0] if is_a_date and sounds_like(self.name, "date") else None
        if not self.values or pd.Series(self.values[:200]).str.fullmatch(_DATE).mean() <= 0.9:
            return None
        return np.append(pd.factorize(pd.Series(self.values).str.extract(_DATE)[0])[0], -1)[self.code]


def _column(warehouse: Warehouse, whole: str, name: str, cell: str) -> Column:
    number = f"read_number({cell}, false, {literal(list(MISSING))})"
    cells = warehouse.arrow(f"select nullif(trim({cell}), '') as text, {number} as number from sampled")
    coded, numbers = cells["text"].combine_chunks().dictionary_encode(), cells["number"].to_numpy()
    holds_numbers = np.isfinite(numbers).any() and np.isinf(numbers).sum() < 0.1 * np.isfinite(numbers).sum()
    is_unique = len(coded.dictionary) == len(coded)
    return Column(
        name,
        code=coded.indices.fill_null(-1).to_numpy(),
        values=coded.dictionary.to_pylist(),
        numbers=np.where(np.isfinite(numbers), numbers, np.nan) if holds_numbers else None,
        is_unique=is_unique and warehouse.rows(f"select count(distinct {cell}) = count(*) from {whole}")[0][0],
    )


def profile(path: str, sheet: str | None = None) -> list[Column]:
    blank = Study.model_construct(data=Data(sheet=sheet), models={})
    source = Source("DATA", [path])
    with open_warehouse(Allowance.of(blank.resources)) as warehouse, reading_errors(path):
        part = next(read_parts(warehouse, blank, source, source_files(blank, source), []))
        header = [*part.header, *part.partitions[0]]
        names = list({name_key(name): name.strip() for name in header if name.strip()}.values())
        if len(names) < 2:
            raise InputError(f"{path} seems to have one column. If spaces separate its cells, save it as CSV.")
        fields = [Field(f"c{at}", name, "arm", "") for at, name in enumerate(names)]
        table, size = read_table(warehouse, blank, source, fields), min(_SAMPLE_CELLS // len(header), _SAMPLE_ROWS)
        warehouse.define("sampled", f"from {table.view} using sample reservoir({size} rows) repeatable (0)", keep=True)
        if not warehouse.count("sampled"):
            raise InputError(f"{path} has no rows.")
        warehouse.need_macros("numbers")
        return [_column(warehouse, table.view, field.source, field.name) for field in fields]
