"""A Stata file's rows. Arms and other labels are read by their value labels, and numbers and ids by their codes."""

import io
import struct
import warnings
from dataclasses import replace

import pandas as pd

from uplift_assets.errors import InputError
from uplift_assets.inputs.failures import failure
from uplift_assets.inputs.fields import Field, find_columns
from uplift_assets.inputs.files import File
from uplift_assets.inputs.parts import Part, frame_part
from uplift_assets.warehouse.database import Warehouse


def _read(content: bytes, columns: list[str] | None = None) -> pd.DataFrame:
    """With their labels, if columns are named."""
    with warnings.catch_warnings(action="ignore"):  # of an old file's encoding, and of dates that it rounds
        return pd.read_stata(io.BytesIO(content), columns=columns, convert_categoricals=bool(columns))


def _labelled(content: bytes, coded: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A column in which two codes share a label keeps its codes."""
    try:
        return _read(content, names) if names else coded[[]]
    except ValueError:
        return pd.concat([_labelled(content, coded, [name]) for name in names], axis=1) if names[1:] else coded[names]


def stata_part(warehouse: Warehouse, file: File, fields: list[Field]) -> Part:
    content = file.filesystem.cat_file(file.url)
    try:
        rows = _read(content)
    except (ValueError, struct.error, StopIteration) as error:
        raise InputError(failure(f"{file.url}: not a whole Stata file", error, "Save it again.")) from None
    found = find_columns(list(rows.columns), fields)
    as_labels = {at for field, places in found.items() if field.kind in ("arm", "label") for at in places}
    as_labels -= {at for field, places in found.items() if field.kind not in ("arm", "label") for at in places}
    for name, column in _labelled(content, rows, [rows.columns[at] for at in sorted(as_labels)]).items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            rows[name] = column.astype(object).map(str, na_action="ignore")
    return replace(frame_part(warehouse, rows, fields, file.url), partitions=[file.partitions])
