"""Whether who got which arm looks random: along the ranking (`group_ratio`) and for every kind of row (`overlap`)."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.results.findings import Check, Measure, Statistic
from uplift_assets.results.words import percent
from uplift_assets.stats.paths import divide
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT, Slots, effective_count, ratio_error, t_quantile
from uplift_assets.uplift.design import Design
from uplift_assets.uplift.levels import LevelSums
from uplift_assets.uplift.ranking import Output, Reading

_MOST_STRETCHES = 10
_ROWS_PER_STRETCH = 30  # of the smallest arm
_MOST_STARVED = 0.01
_MOST_UNACCOUNTED = 0.05


@dataclass(frozen=True)
class Balance:
    """Each arm's share, relative to its overall share, in stretches of a ranking."""

    sums: np.ndarray  # slots × stretches × (each arm's w/p, then w)
    position: np.ndarray  # of each stretch's middle, from 0 to 1

    @classmethod
    def of(cls, design: Design, bands: np.ndarray) -> "Balance":
        """Neighbouring bands are merged until each stretch holds enough of the smallest arm."""
        stretches = int(np.clip(design.by_arm("row_count").min() // _ROWS_PER_STRETCH, 2, _MOST_STRETCHES))
        weights = bands[:, :, -1].sum(axis=0)
        total, starts, held = weights.sum() or 1, [0], 0.0
        for band, weight in enumerate(weights):
            if min(held, weights[band:].sum()) > 0.71 * total / stretches:
                starts, held = [*starts, band], 0.0
            held += weight
        merged = np.add.reduceat(weights, starts)
        return cls(np.add.reduceat(bands, starts, axis=1), (np.cumsum(merged) - merged / 2) / total)

    @property
    def slope_weights(self) -> np.ndarray:
        """A weighted least-squares slope is these times the ratios."""
        weights = self.sums[:, :, -1].sum(axis=0)
        centred = self.position - 0.5
        return divide(weights * centred, np.asarray(weights @ centred**2))

    def departures(self, slots: Slots) -> tuple[np.ndarray, np.ndarray]:
        """Each stretch's departure from flat, then the slope; and their standard errors. Both by arm."""
        sums = slots.by_group(self.sums)
        shares, pulls = ratio_error(sums[:, :, :-1], sums[:, :, -1:])
        weights = sums[:, :, -1].sum(axis=0) / sums[:, :, -1].sum()
        overall = weights @ shares
        contrasts = np.vstack([np.eye(len(weights)) - weights, self.slope_weights])
        variance = ((contrasts @ pulls) ** 2).sum(axis=0)
        # A stretch that drew few of an arm by chance also understates its own variance.
        usual = np.mean((pulls**2).sum(axis=0) * weights[:, None], axis=0) * (1 / weights[:, None] - 1)
        variance[:-1] = np.maximum(variance[:-1], usual)
        return divide(contrasts @ shares, overall), divide(np.sqrt(variance), overall)


def group_ratio(reading: Reading, model: str, bands: np.ndarray, slots: Slots) -> tuple[Check, Output]:
    """`bands` is slots × (first steps, later steps) × bands × (arms, then everybody)."""
    design, study, limit = reading.design, reading.design.study, reading.design.study.checks.group_ratio
    steps = Balance.of(design, bands.sum(axis=1))
    if len(steps.position) < 2:
        return Check("group_ratio", "not_assessable", "The ranking is one large tie.", None, limit, model), Output()
    output = _report(reading, model, steps)
    if slots.clients < FEWEST_FOR_VERDICT:
        return Check("group_ratio", "not_assessable", "There are too few clients.", None, limit, model), output
    # A row's many steps blur a drift between rows, so rows are also placed by their first step alone.
    views = [steps] + [
        view for view in [Balance.of(design, bands[:, 0])] if len(view.position) > 1 < len(design.arms) - 1
    ]
    departures, errors = (np.concatenate(parts) for parts in zip(*(v.departures(slots) for v in views), strict=True))
    kinds = [kind for view in views for kind in [*view.position, None]]
    # Half of the false alarms go to the slopes, and half to the many stretches.
    tests = [2 * (len(views) if kind is None else len(kinds) - len(views)) * len(design.arms) for kind in kinds]
    effective = effective_count(slots.by_group(steps.sums[:, :, -1].sum(axis=1)))
    bounds = [t_quantile(study.checks.significance / (2 * count * len(study.models)), effective) for count in tests]
    surprise = np.nan_to_num(divide(np.abs(departures), errors * np.array(bounds)[:, None], otherwise=np.inf))
    trips = (surprise > 1) & (np.abs(departures) > limit)
    if not trips.any():
        slope = float(np.nanmax(np.abs(departures[len(steps.position)])))
        detail = f"Along {model}'s ranking the steepest slope is {percent(slope)}, within chance or the limit."
        return Check("group_ratio", "pass", detail, slope, limit, model), output
    line, arm = np.unravel_index((surprise * trips).argmax(), trips.shape)
    size, kind = float(departures[line, arm]), kinds[line]
    seen = f"{'rises' if size > 0 else 'falls'} by {percent(abs(size))} from the top of {model}'s ranking to its end"
    if kind is not None:
        seen = f"is {percent(abs(size))} too {'high' if size > 0 else 'low'} at {kind:.0%} of {model}'s ranking"
    detail = (
        f"The share of arm {design.arms.labels[arm]!r} {seen}. Either assignment was not random (add what it depended "
        "on as data.strata, data.propensity or, without a trial, data.covariates), or the model was fitted on these "
        "rows or on features measured after the treatment."
    )
    return Check("group_ratio", "fail", detail, abs(size), limit, model), output


def _report(reading: Reading, model: str, steps: Balance) -> Output:
    sums = steps.sums if reading.design.study.estimate.replicates else steps.sums.sum(axis=0, keepdims=True)
    drawn = reading.resampler.by_client(sums)
    ratios = divide(divide(drawn[:, :-1], drawn[:, -1:]), divide(drawn[:, :-1].sum(axis=0), drawn[:, -1].sum(axis=0)))
    output = Output()
    for at, arm in enumerate(reading.design.arms.labels):
        slope = steps.slope_weights @ ratios[:, at]
        output.statistics.append(Statistic(model, Measure("group_ratio_slope", None, arm), slope))
        output.curves.append(reading.curve(model, "group_ratio", steps.position, ratios[:, at], arm=arm))
    return output


def overlap_check(design: Design, sums: np.ndarray) -> Check:
    """`sums` are the level sums by group. Rows with no chance of an arm show as weight that its w/p cannot reach."""
    study, limit = design.study, design.study.checks.overlap
    weight = sums[:, LevelSums.OWN].sum(axis=1, keepdims=True)
    starved = sums[:, LevelSums.STARVED].sum(axis=0) / weight.sum()
    reach, pulls = ratio_error(sums[:, LevelSums.REACH], weight)
    bound = t_quantile(study.checks.significance / (2 * len(reach)), effective_count(weight[:, 0]))
    # As above: an arm that drew few rows understates its variance.
    error = np.sqrt((pulls**2).sum(axis=0) / np.minimum(reach, 1))
    unaccounted = np.abs(reach - 1) * (np.abs(reach - 1) > bound * error)
    arm, cure = design.arms.labels[starved.argmax()], "Leave such rows out: nothing shows what that arm does for them."
    if starved.max() > _MOST_STARVED:
        detail = (
            f"{percent(starved.max())} of rows had under {percent(limit)} of the usual chance of arm {arm!r}. {cure}"
        )
        return Check("overlap", "fail", detail, float(starved.max()), _MOST_STARVED)
    if unaccounted.max() > _MOST_UNACCOUNTED:
        at = unaccounted.argmax()
        detail = (
            f"Weighted by 1/p, arm {design.arms.labels[at]!r} stands for {percent(reach[at])} of the rows, not all. "
            f"Either p is not the chance of the arm that each row got, or some rows had no chance of it. {cure}"
        )
        return Check("overlap", "fail", detail, float(unaccounted[at]), _MOST_UNACCOUNTED)
    return Check("overlap", "pass", "Rows had a real chance of every arm.", float(starved.max()), _MOST_STARVED)
