"""How clients stand in the arms: whether they keep to one, and whether one arm gives them more rows."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from uplift_assets.stats.groups import EACH_ALONE_UP_TO, HASHED_GROUPS
from uplift_assets.stats.keys import round_keys
from uplift_assets.stats.ranks import Ranks
from uplift_assets.totals.sums import Key, Sums
from uplift_assets.uplift import parts
from uplift_assets.uplift.batches import QueryStream
from uplift_assets.warehouse.database import filled, quoted

_MOST_CLIENTS = 2_000_000  # beyond that, a sample of them is enough
_STRAYS = 0.01  # of the clients may stand in several arms, where all are meant to keep to one


def audit_clients(stream: QueryStream, client_totals: str) -> tuple[dict[str, pa.Table], dict[Key, Sums]]:
    """Rows are read again only where most clients keep to one arm."""
    warehouse, design = stream.warehouse, stream.design
    summary = warehouse.arrow(filled("client_summary", client_totals=client_totals))
    (counts,), tables = summary.to_pylist(), {parts.CLIENT_SUMMARY: summary}
    clients, mixed = counts["all_clients"], counts["in_several_arms"]
    if not counts["with_several_rows"] or mixed > clients / 2:
        return tables, {}
    rows, shares = design.by_cell("row_count"), design.by_arm("row_count") / design.rows
    cell, arm = np.indices(rows.shape).reshape(2, -1)
    counted = (rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)).ravel()
    by_arm = pa.table({"cell": cell, "cell_hash": stream.cell_hashes[cell], "arm_index": arm, "share": counted})
    warehouse.connection.register("cell_shares", by_arm)
    choices = {"every": str(1 + clients // _MOST_CLIENTS), "cell_hash": "hash(day, stratum)" if len(rows) > 1 else "0"}
    if mixed:
        tables[parts.CROSSINGS] = warehouse.arrow(filled("client_crossings", **choices))
    keep_to_one_arm = mixed <= min(_STRAYS * clients, 0.1 * counts["with_several_rows"] * (1 - shares @ shares))
    if not (keep_to_one_arm and counts["sizes_differ"]):
        return tables, {}
    models: list[str | None] = [*design.study.models] or [None]
    # A later score may have seen the treatment, and would then go with the arm for that reason.
    scores = ", ".join(
        f"avg({_score(stream, model)}) filter (is_first_day) as {quoted(f'score:{model}')}" for model in models
    )
    inverse = "1 / propensity" if design.study.data.propensity else "1::double"
    each = warehouse.arrow(filled("client_sizes", scores=scores, inverse_propensity=inverse, **choices))
    return tables, {Key(parts.SIZES_BY_ARM, model): _size_contrasts(stream, each, model) for model in models}


def _score(stream: QueryStream, model: str | None) -> str:
    """The mean predicted uplift over the treated arms, in SQL."""
    if model is None:
        return "0"
    by_target = stream.columns.predictions[model]
    lines = by_target.get(stream.design.study.objective) or next(iter(by_target.values()))
    control, *treated = (quoted(name) if name else "0" for name in stream.columns.names[lines])
    return f"({' + '.join(treated)}) / {len(treated)} - {control}"


def _centring(first_cell: np.ndarray, weight: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Among the clients who joined in the same cell, since shares and sizes may both change with the date."""
    totals = np.maximum(np.bincount(first_cell, weight), np.finfo(float).tiny)
    return lambda values: values - (np.bincount(first_cell, weight * values) / totals)[first_cell]


def _size_contrasts(stream: QueryStream, clients: pa.Table, model: str | None) -> Sums:
    """(In the arm − its share) × what a draw cannot affect. Each is 0 on average unless the arm creates rows."""
    design, column = stream.design, {name: clients[name].to_numpy() for name in clients.column_names}
    weight, score = column["inverse_propensity"], round_keys(column[f"score:{model}"].copy())
    centred, rank = _centring(column["first_cell"], weight), Ranks.of(score)(score) - 0.5
    size, tilt, bulge = centred(np.log(column["row_count"])), centred(rank), centred(rank**2)
    features = {"size": size, "size_by_rank": size * tilt, "size_by_bulge": size * bulge, "rank": tilt, "bulge": bulge}
    features = {name: centred(values) for name, values in features.items()}
    is_small = len(clients) <= EACH_ALONE_UP_TO
    group = np.arange(len(clients)) if is_small else (column["client_hash"] % HASHED_GROUPS).astype(np.intp)
    sums = Sums.zeros(list(features), group.max() + 1, len(design.arms))
    for arm in range(len(design.arms)):
        drawn = weight * centred(column["arm_index"] == arm)
        for name, values in features.items():
            sums[name][:, arm] = np.bincount(group, drawn * values, len(sums.by_group))
    sums.by_group[np.abs(sums.by_group) < 1e-9] = 0  # the rounding of what is 0 has a bias
    return sums
