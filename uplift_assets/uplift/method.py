"""The steps of an uplift study."""

import pkgutil
from importlib import import_module

from uplift_assets.results.checks import missing_days_check
from uplift_assets.results.method import Aggregate, Method
from uplift_assets.uplift import checks, parts
from uplift_assets.uplift.follow_up import FollowUp
from uplift_assets.uplift.metrics.definition import METRICS
from uplift_assets.uplift.metrics.estimate import estimate
from uplift_assets.uplift.totals.aggregates import aggregate
from uplift_assets.uplift.totals.ranked import add
from uplift_assets.uplift.trial import Trial, grows_by_the_day

_CHECKS = [import_module(f"{checks.__name__}.{file.name}").CHECK for file in pkgutil.iter_modules(checks.__path__)]

METHOD = Method(
    aggregates={
        parts.ARM_TOTALS: Aggregate("Rows and sums for each date, stratum and arm.", "arm_totals"),
        parts.CLIENT_TOTALS: Aggregate("The size and outcome of each client.", "client_totals", is_by_client=True),
    },
    aggregate=aggregate,
    totals_asset=parts.RANKED_TOTALS,
    totals_about="Sums by resampling group and by cut of each ranking. Every later asset is a function of them.",
    add=add,
    read=Trial,
    estimate=estimate,
    metrics=METRICS,
    checks=[missing_days_check(on=parts.ARM_TOTALS), *_CHECKS],
    is_for_the_verdict=parts.is_of_a_path,
    grows_by_the_day=grows_by_the_day,
    has_curves=True,
    follow_up=FollowUp,
)
