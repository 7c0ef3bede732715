"""The parts of a study's rows that are also evaluated on their own."""

from uplift_assets.errors import InputError
from uplift_assets.study import Study, limits
from uplift_assets.study.labels import name_key
from uplift_assets.warehouse.database import Warehouse, literal, quoted

ALL = "all"
_MOST_SPELLINGS = 10 * limits.SEGMENTS


def find_segments(warehouse: Warehouse, study: Study) -> dict[str, str]:
    """Each segment's name, and the condition on `trial_rows` that selects it, in any letter case."""
    segments = {"new_clients": "new_client"} if study.data.known_clients else {}
    for name in study.data.segments:
        column = quoted(f"segment:{name}")
        counts = warehouse.rows(
            f"select coalesce({column}, ''), count(*) from trial_rows "
            f"group by 1 order by 2 desc, 1 limit {_MOST_SPELLINGS}"
        )
        spellings: dict[str, list[str]] = {}
        for value, _ in counts:
            spellings.setdefault(name_key(value), []).append(value)
        for _, written in sorted(spellings.items()):
            segments[f"{name}={written[0]}"] = f"list_contains({literal(written)}, coalesce({column}, ''))"
        if len(segments) > limits.SEGMENTS or len(counts) == _MOST_SPELLINGS:
            raise InputError(
                f"data.segments: with {name!r} there are more than the limit of {limits.SEGMENTS} segments. "
                "Each is a whole evaluation: group the values, or drop the column."
            )
    return segments
