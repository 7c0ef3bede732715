"""Columns and predictions as modelling libraries hand them over: arrays in row order, Series, or one for each arm."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uplift_assets.errors import InputError, counted, listing
from uplift_assets.study import limits
from uplift_assets.study.labels import arm_key, tidy_label

FOLD = "fold"  # the column in which `cross_predict` gives it
_USUAL_CONTROLS = ("0", "control")


class RowOrder(NamedTuple):
    """The rows that every other column must match."""

    name: str
    rows: int
    labels: pd.Index | None
    is_borrowed: bool = False  # the labels are those of another column, which goes by position with these rows

    @classmethod
    def of(cls, name: str, values: Any, *beside: Any) -> "RowOrder":
        if isinstance(values, str) or not np.shape(values):
            raise InputError(f"{name} must have a value for each row, as an array or a Series does.")
        labelled = [each for each in (values, *beside) if isinstance(each, pd.Series | pd.DataFrame)]
        first = labelled[0] if labelled else None
        return cls(name, np.shape(values)[0], None if first is None else first.index, first is not values)

    def align(self, name: str, values: Any) -> Any:
        """By pandas index where both have one of their own, and otherwise by position."""
        other = RowOrder.of(name, values)
        if other.rows != self.rows:
            raise InputError(f"{name} has {counted(other.rows, 'row')}, but {self.name} has {self.rows:,}.")
        if self.labels is None or other.labels is None or other.labels.equals(self.labels):
            return values
        are_the_same = self.labels.is_unique and self.labels.isin(other.labels).all()
        is_only_numbered = any(each.equals(pd.RangeIndex(self.rows)) for each in (self.labels, other.labels))
        if are_the_same != is_only_numbered and not (are_the_same and self.is_borrowed):
            return values.reindex(self.labels) if are_the_same else values
        rival = "another column" if self.is_borrowed else self.name
        raise InputError(
            f"{name} and {rival} have different indexes, so it is not clear which rows belong together. If they are in "
            "the same order, pass `.to_numpy()`. If not, `.reindex()` one by the other's index."
        )

    def column(self, name: str, values: Any) -> Any:
        """A Series or an array with one axis."""
        values = self.align(name, values)
        if isinstance(values, pd.Series):
            return values
        array = np.asarray(values)
        if array.size != self.rows:
            raise InputError(f"{name} must be one column, but has the shape {array.shape}.")
        return array.reshape(-1)

    def numbers(self, name: str, values: Any) -> np.ndarray:
        """With NaN for what is missing."""
        return _as_floats(name, self.column(name, values))


def _as_floats(name: str, values: Any) -> np.ndarray:
    try:
        if isinstance(values, pd.Series):
            return np.asarray(values.to_numpy(float, na_value=np.nan) if values.dtype != float else values)
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None


def refuse_outside(name: str, values: np.ndarray, least: float, most: float, what: str) -> None:
    if not (values.min() >= least and values.max() <= most):
        wrong = np.flatnonzero(~((values >= least) & (values <= most)))
        raise InputError(
            f"{name}: {counted(len(wrong), 'value')} {'is' if len(wrong) == 1 else 'are'} not {what}, such as "
            f"{values[wrong[0]]} at position {wrong[0]:,}. Correct them, or remove those rows from every column."
        )


def refuse_unless_finite(name: str, values: np.ndarray) -> None:
    refuse_outside(name, values, -limits.MAGNITUDE, limits.MAGNITUDE, "a finite number")


class ArmColumn(NamedTuple):
    values: list[Any]  # as they are written, sorted as NumPy would, which is the order of the libraries' columns
    place: np.ndarray  # each row's, among those

    @classmethod
    def of(cls, name: str, column: Any) -> "ArmColumn":
        codes, distinct = pd.factorize(column)
        found = np.asarray(distinct).tolist()
        if len(found) > limits.ARMS:
            raise InputError(f"{name} has over {limits.ARMS} different values. If it is a dose, put it in bands.")
        is_missing = [str(value).strip() == "" for value in found]
        if any(is_missing) or codes.min(initial=0) < 0:
            empty = np.flatnonzero(np.array([*is_missing, True])[codes])
            raise InputError(
                f"{name} is empty in {counted(len(empty), 'row')}, such as at position {empty[0]:,}. Fill these in, "
                "or remove those rows from every column."
            )
        by_key: dict[str, Any] = {}
        for value in sorted(found, key=str if len(set(map(type, found))) > 1 else None):
            by_key.setdefault(arm_key(str(value)), value)
        places = np.array([list(by_key).index(arm_key(str(value))) for value in found], np.uint8)
        return cls(list(by_key.values()), places.take(codes))

    @property
    def labels(self) -> list[str]:
        return [tidy_label(str(value)) for value in self.values]

    def control(self, given: Any) -> str:
        """By default the arm that is 0, False or "control"."""
        keys = _USUAL_CONTROLS if given is None else [arm_key(str(given))]
        fitting = [label for label in self.labels if arm_key(label) in keys]
        if len(fitting) != 1:
            problem = "It is not clear which arm is control" if given is None else f"No row has the arm {given!r}"
            raise InputError(f"{problem}. Set `control` to one of {listing(self.labels)}.")
        if len(self.values) == 1:
            raise InputError("Every row is in the control arm, so there is nothing to compare it with.")
        return fitting[0]


class ByArm(NamedTuple):
    """Effects against control, or else levels, which control has too."""

    columns: dict[str, np.ndarray]
    are_levels: bool
    fold: Any = None  # a Series. A row with none was used only for training


def is_table(given: Any) -> bool:
    return hasattr(given, "columns") or hasattr(given, "column_names")


def named_columns(given: Any) -> dict[Any, Any] | None:
    """Of a mapping, or of a pandas, Polars or Arrow table."""
    if isinstance(given, Mapping):
        return dict(given)
    return {name: given[name] for name in getattr(given, "column_names", given.columns)} if is_table(given) else None


def by_arm(name: str, given: Any, arms: list[str], control: str, order: RowOrder) -> ByArm:
    """`arms` are in the order that an array's columns would be."""
    treated = [arm for arm in arms if arm != control]
    named = named_columns(given)
    if named is None:
        return _from_an_array(name, _as_floats(name, order.align(name, given)), arms, control)
    by_key = {arm_key(str(label)): values for label, values in named.items()}
    fold = by_key.pop(FOLD) if FOLD in by_key and FOLD not in map(arm_key, arms) else None
    if len(by_key) == len(treated) == 1 and (is_table(given) or arm_key(control) not in by_key):
        by_key = dict(zip(map(arm_key, treated), by_key.values(), strict=True))
    if lacking := [arm for arm in treated if arm_key(arm) not in by_key]:
        raise InputError(
            f"{name} has no column for the arm {listing(lacking)}, only {listing(named) or 'none'}. Name its columns "
            "after the arms: the treated ones for effects, or all of them for predicted levels."
        )
    columns = {arm: order.numbers(f"{name}[{arm!r}]", by_key[arm_key(arm)]) for arm in arms if arm_key(arm) in by_key}
    return ByArm(columns, control in columns, fold if fold is None else pd.Series(order.column(f"{name}'s fold", fold)))


def _from_an_array(name: str, array: np.ndarray, arms: list[str], control: str) -> ByArm:
    treated = [arm for arm in arms if arm != control]
    if sum(length > 1 for length in array.shape[1:]) > 1:
        raise InputError(f"{name} has the shape {array.shape}, as if for several outcomes. Give the objective's alone.")
    lines = array.reshape(len(array), -1).T
    if len(lines) == len(treated):
        return ByArm(dict(zip(treated, lines, strict=True)), are_levels=False)
    cure = "Give a mapping from each arm to its column."
    if len(lines) != len(arms):
        raise InputError(
            f"{name} has {counted(len(lines), 'column')}, but the treated arms are {listing(treated)}. {cure}"
        )
    if np.allclose(lines[:, :1000].sum(axis=0), 1):
        raise InputError(f"{name} looks like the chances of classes, since its rows add up to 1. Give the uplift.")
    if arms[0] != control:  # some libraries put control first, and some sort it in
        raise InputError(f"{name} has a column for every arm, but it is not clear which is {control!r}. {cure}")
    return ByArm(dict(zip(arms, lines, strict=True)), are_levels=True)
