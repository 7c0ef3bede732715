"""A first look at every column of a file that has no study yet."""

from dataclasses import dataclass

from uplift_assets.errors import InputError
from uplift_assets.inputs.failures import reading_errors
from uplift_assets.inputs.fields import Field
from uplift_assets.inputs.tables import Source, read_parts, read_table, source_files
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import MISSING, name_key
from uplift_assets.study.sections import Data
from uplift_assets.warehouse.database import literal, open_warehouse
from uplift_assets.warehouse.resources import Allowance

_SAMPLE_ROWS = 200_000
_DATE = r"\s*\d{1,4}[-/.年 ]\w{1,9}[-/.月 ]\d{1,4}.*"


@dataclass(frozen=True)
class Column:
    name: str
    is_unique: bool
    is_date: bool
    mean: float | None  # None unless it holds numbers
    values: dict[str, int]  # with their counts; empty if there are too many to be arms


def profile(path: str) -> list[Column]:
    blank = Study.model_construct(data=Data(), models={})
    source = Source("DATA", [path])
    with open_warehouse(Allowance.of(blank.resources)) as warehouse, reading_errors(path):
        part = next(read_parts(warehouse, blank, source, source_files(blank, source), []))
        header = [*part.header, *part.partitions[0]]
        names = list({name_key(name): name.strip() for name in header if name.strip()}.values())
        table = read_table(
            warehouse, blank, source, [Field(f"c{at}", name, "arm", "") for at, name in enumerate(names)]
        )
        warehouse.define(
            "sampled", f"from {table.view} using sample reservoir({_SAMPLE_ROWS} rows) repeatable (0)", keep=True
        )
        if not warehouse.rows("select 1 from sampled limit 1"):
            raise InputError(f"{path} has no rows.")
        warehouse.need_macros("numbers")
        missing, columns = literal(list(MISSING)), []
        for at, name in enumerate(names):
            number = f"read_number(c{at}, false, {missing})"
            ((is_unique, is_date, is_number, mean),) = warehouse.rows(
                f"select count(distinct c{at}) = count(*), "
                f"avg(regexp_full_match(c{at}, {literal(_DATE)})::integer) > 0.9, "
                f"avg(isfinite(number)::integer) > 0.9, avg(if(isfinite(number), number, null)) "
                f"from (select c{at}, {number} as number from sampled)"
            )
            values = warehouse.rows(
                f"select trim(c{at}), count(*) from sampled where trim(c{at}) <> '' group by 1 order by 2 desc, 1 "
                f"limit {limits.ARMS + 1}"
            )
            few = dict(values) if len(values) <= limits.ARMS else {}
            columns.append(Column(name, is_unique, bool(is_date), mean if is_number else None, few))
        return columns
