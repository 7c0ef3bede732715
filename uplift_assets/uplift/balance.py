"""Each arm's share along a model's ranking, which is flat in a sound trial."""

from dataclasses import dataclass

import numpy as np

from uplift_assets.stats.paths import divide
from uplift_assets.totals.sums import Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.design import Design

_MOST_STRETCHES = 10
_ROWS_PER_STRETCH = 30  # of the smallest arm


@dataclass(frozen=True)
class Balance:
    ipw_weight: np.ndarray  # groups × stretches × arms
    weight: np.ndarray  # groups × stretches
    position: np.ndarray  # of each stretch's middle, from 0 to 1

    @classmethod
    def of(cls, design: Design, bands: Sums, steps: tuple[str, ...] = parts.STEPS) -> "Balance":
        """Neighbouring bands are merged until each stretch holds enough of the smallest arm."""
        weight = np.sum([bands[step] for step in steps], axis=0)
        by_arm = [np.sum([bands[parts.of_arm(step, arm)] for step in steps], axis=0) for arm in design.arms]
        stretches = int(np.clip(design.by_arm("row_count").min() // _ROWS_PER_STRETCH, 2, _MOST_STRETCHES))
        band_weights = weight.sum(axis=0)
        total, starts, held = band_weights.sum() or 1, [0], 0.0
        for band, band_weight in enumerate(band_weights):
            if min(held, band_weights[band:].sum()) > 0.71 * total / stretches:
                starts, held = [*starts, band], 0.0
            held += band_weight
        merged = np.add.reduceat(band_weights, starts)
        return cls(
            ipw_weight=np.add.reduceat(np.stack(by_arm, axis=-1), starts, axis=1),
            weight=np.add.reduceat(weight, starts, axis=1),
            position=(np.cumsum(merged) - merged / 2) / total,
        )

    @property
    def is_one_tie(self) -> bool:
        return len(self.position) < 2

    @property
    def slope_weights(self) -> np.ndarray:
        """A weighted least-squares slope is these times the stretches' values."""
        weights, centred = self.weight.sum(axis=0), self.position - 0.5
        return divide(weights * centred, np.asarray(weights @ centred**2))
