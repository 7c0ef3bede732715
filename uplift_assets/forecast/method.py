"""The steps of a forecast study."""

from uplift_assets.forecast import coverage, totals
from uplift_assets.forecast.comparison import DAY_TOTALS, Comparison
from uplift_assets.forecast.estimate import METRICS, estimate
from uplift_assets.results.checks import missing_days_check
from uplift_assets.results.method import Aggregate, Method

METHOD = Method(
    aggregates={
        DAY_TOTALS: Aggregate("Rows and losses for each date, by which models predicted them.", "forecast_day_totals"),
        "client_totals": Aggregate("Rows and losses for each client.", "forecast_client_totals", is_by_client=True),
    },
    aggregate=totals.aggregate,
    totals_asset="group_totals",
    totals_about="Losses summed by resampling group and by day. Every later asset is a function of them.",
    add=totals.add,
    read=Comparison,
    estimate=estimate,
    metrics=METRICS,
    checks=[missing_days_check(on=DAY_TOTALS), coverage.CHECK],
)
