"""Two weeks of a simulated discount trial, and its study."""

from datetime import date
from pathlib import Path

from uplift_assets.errors import InputError
from uplift_assets.files.atomic import replacing
from uplift_assets.simulate import simulate_trial

_MARK = "# A simulated discount trial, written by `uplift-assets demo`."
_STUDY = f"""{_MARK}
name = "ride_discounts"

[data]
path = "trial"
unit = "order_id"
client = "client_id"
date = "day"
arm = "discount"
control = "0%"
outcomes = ["gmv", "orders"]
ratios = {{ order_value = ["gmv", "orders"] }}
shares = {{ "0%" = 0.5, "10%" = 0.3, "20%" = 0.2 }}

[cost]
rates = {{ "10%" = 0.10, "20%" = 0.20 }}
per = "gmv"

[models.champion]
predicted.gmv = "champion_{{arm}}"

[models.challenger]
predicted.gmv = "challenger_{{arm}}"

[decision]
subsidy_rates = [0.05]
budgets = [0.5, 2.0]
value = 0.5            # half of the GMV is margin
population = 1_000_000 # rides in a month
currency = "EUR"

[guardrails]
order_value = {{ min = -1.0 }}

[schedule]
start = 2026-12-01
end = 2026-12-14
windows = [7, 28]
"""


def write_demo(folder: Path) -> Path:
    """Returns the study's path. Files that are already there are kept, so that they can be played with."""
    study = folder / "study.toml"
    is_ours = study.is_file() and study.read_bytes().startswith(_MARK.encode())
    if not is_ours:
        if study.exists() or (folder / "trial").exists():
            raise InputError(f"{folder} holds a study of its own. Give the demo an empty folder.")
        with replacing(study) as draft:
            draft.write_text(_STUDY, encoding="utf-8")
    trial = simulate_trial(
        70_000, arms=3, shares=[0.5, 0.3, 0.2], days=14, first_day=date(2026, 12, 1), responsiveness=2.5
    )
    for day, rows in trial.rows.groupby("day"):
        if not (path := folder / "trial" / f"day={day:%Y-%m-%d}" / "rows.parquet").exists():
            with replacing(path) as draft:
                rows.drop(columns="day").to_parquet(draft, index=False)
    return study
