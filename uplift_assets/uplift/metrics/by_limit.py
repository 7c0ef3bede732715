"""What each model does at every budget and subsidy rate of a grid. At the study's own limits these are the tables'."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from uplift_assets.results.findings import WHOLE_BAND, Curve, by_limit
from uplift_assets.stats.paths import Place, difference, divide, zeroed
from uplift_assets.study.settings import Limit
from uplift_assets.uplift.metrics.resampled import Resampled
from uplift_assets.uplift.paths import Path, Position

_GRID_POINTS = 41


def _grid(trial: Resampled, axis: str) -> np.ndarray:
    """Even steps from the cheapest arm to the dearest, with each arm, each rule and each limit that is in reach."""
    study, reader = trial.study, trial.reader
    paths = [reader.flat, *map(reader.path, filter(study.is_rule, study.models))]
    arms, *rules = (
        path.cost[:, 0] if axis == "budget" else divide(path.total_cost[:, 0], path.total_revenue[:, 0])
        for path in paths
    )
    least, most = arms[0], arms.max()
    if not most > least:
        return np.empty(0)
    own = [limit.at for limit in study.spending_limits if limit.axis == axis and limit.at is not None]
    own = [at for at in [*own, *(rule[-1] for rule in rules)] if least <= at <= most + (most - least)]
    others = np.concatenate([np.linspace(least, most, _GRID_POINTS), arms[arms >= least]])
    points = np.unique(others[np.abs(others[:, None] - own).min(axis=1, initial=np.inf) > 1e-9 * (most - least)])
    return np.unique([*points[np.diff(points, prepend=-np.inf) > 1e-9 * (most - least)], *own])


def _read(trial: Resampled, by_roi: Path, axis: str, grid: np.ndarray) -> tuple[Position, np.ndarray]:
    """Limits × replicates, and the estimate's limits × arms."""
    drawn = trial.resampler.client_columns
    places = by_roi.places(axis, grid, drawn)
    position, shares = by_roi.mapped(places.read), _shares(by_roi, places)
    for at, value in enumerate(grid.tolist() if axis == "subsidy_rate" else []):
        if trial.study.rate_in_order(by_roi.model, limit := Limit("subsidy_rate", value)):
            own = trial.reader.path(by_roi.model, limit)
            place = own.places(axis, grid[[at]], drawn)
            position.cost[at], shares[at] = place.read(own.cost), _shares(own, place)
            for name, effects in position.effects.items():
                effects[at] = place.read(own.effects[name])
    control = {name: level[drawn] for name, level in position.levels.control.items()}
    return replace(position, levels=replace(position.levels, control=control)), shares


def _shares(path: Path, places: Place) -> np.ndarray:
    return Place(*(each[:, :1].repeat(path.shares.shape[1], axis=1) for each in places)).read(path.shares)


def _curves(trial: Resampled, model: str, axis: str, grid: np.ndarray, position: Position) -> Iterator[Curve]:
    study, design = trial.study, trial.design
    yield Curve(model, by_limit("spent", axis), grid, position.cost[:, 0].copy())
    for outcome in study.data.outcomes:
        gain = zeroed(position.gain(outcome), design.tolerance(outcome))
        roi = divide(gain, position.cost, design.cost_tolerance)
        yield trial.curve(model, by_limit("gain", axis), grid, gain, outcome=outcome)
        yield trial.curve(model, by_limit("roi", axis), grid, roi, outcome=outcome)
    if study.decision.value:
        yield trial.curve(model, by_limit("net_gain", axis), grid, position.net_gain, outcome=study.objective)


class ByLimit:
    """It is given each path in turn. Segments get only the differences."""

    def __init__(self, trial: Resampled) -> None:
        self._trial, self._is_overall, self._gains = trial, trial.trial.totals.overall is None, dict[str, np.ndarray]()
        axes = ["budget", "subsidy_rate"] if trial.study.revenue and self._is_overall else ["budget"]
        self._grids = {axis: grid for axis in axes if len(grid := _grid(trial, axis))}

    def curves(self, path: Path) -> Iterator[Curve]:
        trial, model = self._trial, path.model
        for axis, grid in self._grids.items():
            position, shares = _read(trial, path, axis, grid)
            if axis == "budget":
                self._gains[model] = position.gain(trial.study.objective)
            if self._is_overall:
                yield from _curves(trial, model, axis, grid, position)
            if self._is_overall and axis == "budget" and model in trial.study.models:
                for arm, share in zip(trial.design.arms, shares.T, strict=True):
                    yield Curve(model, by_limit("policy_share", axis), grid, share, arm=arm)

    def differences(self) -> Iterator[Curve]:
        trial, study = self._trial, self._trial.study
        for model in study.models if self._gains else []:
            for rival in study.rivals(model):
                change, grid = difference(self._gains[model], self._gains[rival]), self._grids["budget"]
                curve = trial.curve(model, "difference", grid, change, outcome=study.objective, baseline=rival)
                yield curve
                yield replace(curve, curve=WHOLE_BAND, band=trial.resampler.clients.band(change))
