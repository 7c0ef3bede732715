"""The validated rows of a segment, as the view that a kind of study aggregates."""

from uplift_assets.study import Study
from uplift_assets.totals.clients import client_column
from uplift_assets.warehouse.database import Warehouse, filled, quoted


class PredictedRows:
    """Builds sql/predicted_rows.sql on validated rows. A column that the rows lack is null."""

    def __init__(self, warehouse: Warehouse, study: Study, source: str = "trial_rows") -> None:
        self._study, self._source, self._held = study, source, set(warehouse.column_names(source))

    def column(self, name: str | None, otherwise: str = "null::double") -> str:
        return quoted(name) if name and name in self._held else otherwise

    def select(
        self, predictions: dict[str, list[str]], columns: dict[str, str], segment: str, no_client: str = "null::varchar"
    ) -> str:
        """`predictions` lists the columns that each model needs. `columns` gives others, by their name in the view."""
        has = {
            f"has:{model}": f"coalesce(isfinite({' + '.join(map(self.column, names))}), false)"
            for model, names in predictions.items()
        }
        has = has or {"has:": "true"}  # SQL's columns() must match something
        return filled(
            "predicted_rows",
            client=f"({self.column(client_column(self._study), no_client)})::varchar",
            day=self.column("day", "null::date"),
            weight=self.column("weight", "1::double"),
            complete=" and ".join(has.values()),
            other_columns=", ".join(f"{value} as {quoted(name)}" for name, value in (columns | has).items()),
            source=self._source,
            segment=segment,
        )
