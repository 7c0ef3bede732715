"""A path of cost and gain, and what is read off it: areas against the flat curve, and values at a budget."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uplift_assets.results.findings import Curve, Measure, Statistic
from uplift_assets.stats.hull import hull_steps
from uplift_assets.stats.paths import Place, clipped_weights, difference, divide, dot, first_exceeding
from uplift_assets.study import Study
from uplift_assets.uplift.levels import Levels
from uplift_assets.uplift.ranking import Output, Reading

_GRID_POINTS = 41
_NO_COST = "no arm costs more than control, so there is no range of budgets"
_RATE_EXCEEDED = "control alone already exceeds this subsidy rate"
ZERO_TOTAL = "the total effect is zero, so a ratio to it is undefined"


@dataclass(frozen=True)
class Path:
    """Per unit of the whole population, against control. Each line is points × replicates."""

    model: str
    measured: np.ndarray  # each measure with its own sign, then cost
    usable: int  # how many points a budget may reach
    promised: np.ndarray | None = None  # value, cost

    @property
    def cost(self) -> np.ndarray:
        return self.measured[-1]

    def gain(self, study: Study, measure: int) -> np.ndarray:
        return 0.0 - self.measured[0] if measure == 0 and study.sign < 0 else self.measured[measure]

    def totals(self, study: Study, levels: Levels) -> tuple[np.ndarray, np.ndarray]:
        """Cost and revenue under the policy, control's levels included."""
        revenue = study.measures.index(study.revenue or "")
        return levels.cost[0] + self.cost, levels.control(revenue) + self.measured[revenue]

    def place(self, study: Study, levels: Levels, axis: str, at: float) -> Place:
        if axis == "budget":
            return first_exceeding(self.cost[: self.usable], at)
        cost, revenue = self.totals(study, levels)
        return first_exceeding((cost - at * revenue)[: self.usable], 0.0)


def no_model_paths(reading: Reading) -> tuple[Path, Path, list[int]]:
    """`flat`, `best_mix`, and the arm at each of flat's points. Their order is fixed at the estimate."""
    effects = reading.levels.effects
    value, cost = reading.design.study.sign * effects[0, :, 0], effects[-1, :, 0]
    best_at_cost = {cost[arm]: arm for arm in sorted(range(len(cost)), key=lambda arm: (value[arm], -arm))}
    flat = [0] + [arm for _, arm in sorted(best_at_cost.items()) if arm or len(best_at_cost) == 1]
    steps = hull_steps(value[:, None], cost[:, None])
    mix = [0, *steps.target[steps.key > 0]]
    return Path("flat", effects[:, flat], len(flat)), Path("best_mix", effects[:, mix], len(mix)), flat


def read_path(reading: Reading, path: Path, flat: Path, threshold: np.ndarray | None = None) -> Output:
    return Output(
        [*_areas(reading, path, flat), *_at_limits(reading, path, flat)], [*_curves(reading, path, threshold)]
    )


def _areas(reading: Reading, path: Path, flat: Path) -> Iterator[Statistic]:
    design, study = reading.design, reading.design.study
    end = np.where(flat.cost[-1] > design.cost_tolerance, flat.cost[-1], np.nan)
    own_weights, flat_weights = clipped_weights(path.cost, end), clipped_weights(flat.cost, end)
    why = _NO_COST if np.isnan(end[0]) else ZERO_TOTAL
    for at, outcome in enumerate(study.data.outcomes):
        mean, total = dot(own_weights, path.gain(study, at)) / end, flat.gain(study, at)[-1]
        gain, zero = difference(mean, dot(flat_weights, flat.gain(study, at)) / end), design.tolerances[at]
        gain[np.abs(gain) <= zero] = 0
        yield Statistic(path.model, Measure("ras_gain", outcome), gain, _NO_COST)
        if path.model != "flat":
            yield Statistic(path.model, Measure("ras_aucc", outcome), divide(gain, np.abs(total), zero), why, total)
            line = divide(2 * mean - total, np.abs(total), zero)
            yield Statistic(path.model, Measure("ras_aucc_line", outcome), line, why, total)


def _at_limits(reading: Reading, path: Path, flat: Path) -> Iterator[Statistic]:
    design, study = reading.design, reading.design.study
    for axis, at in study.spending_limits:
        place, flat_place = (p.place(study, reading.levels, axis, at) for p in (path, flat))
        spent, exceeded = place.read(path.cost), np.isnan(place.fraction[0])
        found: list[tuple[str, str | None, np.ndarray, str | None, np.ndarray | None]] = []
        found.append(("spent", None, spent, None, None))
        for measure, outcome in enumerate(study.data.outcomes):
            gain, flat_gain = place.read(path.gain(study, measure)), flat_place.read(flat.gain(study, measure))
            gain[np.abs(gain) <= design.tolerances[measure]] = 0
            found.append(("gain", outcome, gain, None, None))
            found.append(("roi", outcome, divide(gain, spent, design.cost_tolerance), "nothing is spent", spent))
            if path.model != "flat":
                lift = difference(gain, flat_gain)
                relative = divide(lift, np.abs(flat_gain), design.tolerances[measure])
                found.append(("lift", outcome, lift, None, None))
                found.append(("relative_lift", outcome, relative, "flat gains nothing here", flat_gain))
        if path.promised is not None:
            found.append(("promised_gain", study.objective, place.read(path.promised[0]), None, None))
            found.append(("promised_cost", None, place.read(path.promised[1]), None, None))
        for metric, name, values, why, divisor in found:
            why = _RATE_EXCEEDED if exceeded or (axis == "subsidy_rate" and not why) else why
            yield Statistic(path.model, Measure(metric, name, None, axis, at), values, why, divisor)


def _curves(reading: Reading, path: Path, threshold: np.ndarray | None) -> Iterator[Curve]:
    study = reading.design.study
    rate = divide(*path.totals(study, reading.levels))[:, 0].copy() if study.revenue else None
    for at, outcome in enumerate(study.data.outcomes):
        labels = {"outcome": outcome, "threshold": threshold, "subsidy_rate": rate}
        yield reading.curve(path.model, "ras", path.cost, path.gain(study, at), **labels)
    if path.promised is not None:
        value, cost = path.promised[:, :, 0].copy()
        yield Curve(path.model, "promised", cost, value, outcome=study.objective, threshold=threshold)


def budget_grid(flat: Path) -> np.ndarray:
    end = flat.cost[-1, 0]
    return np.linspace(0, end, _GRID_POINTS if end > 0 else 0)


def gains_on_grid(reading: Reading, path: Path, grid: np.ndarray) -> np.ndarray:
    """The objective's gain at common budgets, so that models can be subtracted."""
    cost = np.ascontiguousarray(path.cost[: path.usable, reading.drawn])
    gain = path.gain(reading.design.study, 0)
    return np.array([first_exceeding(cost, budget).read(gain) for budget in grid]).reshape(len(grid), cost.shape[1])
