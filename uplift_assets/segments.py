"""The parts of a study's rows that are also evaluated on their own."""

from uplift_assets import limits
from uplift_assets.errors import InputError
from uplift_assets.study import Study
from uplift_assets.warehouse import Warehouse, literal, quoted

ALL = "all"


def find_segments(warehouse: Warehouse, study: Study) -> dict[str, str]:
    """Each segment's name, and the condition on `trial_rows` that selects it."""
    segments = {"new_clients": "new_client"} if study.data.known_clients else {}
    for name in study.data.segments:
        column = quoted(f"segment:{name}")
        values = warehouse.rows(f"select distinct {column} from trial_rows order by 1 limit {limits.SEGMENTS + 1}")
        segments |= {f"{name}={value or ''}": f"{column} is not distinct from {literal(value)}" for (value,) in values}
        if len(segments) > limits.SEGMENTS:
            raise InputError(
                f"data.segments: with {name!r} there are more than the limit of {limits.SEGMENTS} segments. "
                "Each is a whole evaluation: group the values, or drop the column."
            )
    return segments
