"""Digests of a day's rows, which do not depend on their order. DuckDB may change its hash between versions."""

import math

from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.warehouse.database import Warehouse, filled, literal, quoted

_ROUNDING = 1e-11  # times the root of the rows: thousands of times what adding in another order changes


def _row_hash(cells: dict[str, str]) -> str:
    """`cells` is SQL by column."""
    hashes = [f"if({cell} is null, 0, hash(xor(hash({cell}), hash({literal(name)}))))" for name, cell in cells.items()]
    return f"hash({' + '.join(f'{each}::hugeint' for each in hashes)})"


def hash_sums(warehouse: Warehouse, view: str, *, by_day: bool) -> dict[str, int]:
    """By the day's name. They add up over files."""
    row_hash = _row_hash({name: quoted(name) for name in warehouse.column_names(view)})
    select = filled("day_digests", rows=view, day="day" if by_day else "null", row_hash=row_hash)
    return {day: int(total) for day, total in warehouse.rows(select)}


def rows_version(warehouse: Warehouse, view: str) -> str:
    return digest(sum(hash_sums(warehouse, view, by_day=False).values()))


def rough_digests(warehouse: Warehouse, view: str, *, by_day: bool) -> dict[str, str]:
    """By the day's name, for rows whose amounts differ in their last digits each time that a query adds them up."""
    kinds = {name: kind for name, kind, *_ in warehouse.rows(f"describe {view}")}
    cells, turns = {}, ["0"]
    for name, kind in kinds.items():
        cell = cells[name] = quoted(name)
        if kind == "DOUBLE":
            cells[name] = f"if(isfinite({cell}), 0, {cell})"
            turns.append(f"if(isfinite({cell}), asinh({cell}), 0) * (1 + hash({literal(name)}) % 997 / 997)")
    day = "day" if by_day else "null"
    select = filled("rough_day_digests", rows=view, day=day, row_hash=_row_hash(cells), turn=" + ".join(turns))
    return {day: f"{digest(exact)} {rows} {x!r} {y!r}" for day, exact, rows, x, y in warehouse.rows(select)}


def are_the_same_rows(one: str | None, other: str | None) -> bool:
    """By two digests of either kind."""
    if one == other or " " not in (one or "") or " " not in (other or ""):
        return one == other
    (exact, rows, *point), (others_exact, _, *others_point) = str(one).split(), str(other).split()
    distance = math.dist(list(map(float, point)), list(map(float, others_point)))
    return exact == others_exact and distance <= _ROUNDING * math.sqrt(int(rows))
