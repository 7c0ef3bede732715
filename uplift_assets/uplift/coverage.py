"""Whether enough of the trial is in use, and whether its arms are the size that the study says."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc

from uplift_assets.errors import counted, listing
from uplift_assets.results.findings import Check
from uplift_assets.results.words import digits, percent, unmatched_notes
from uplift_assets.stats.resampling import FEWEST_FOR_VERDICT
from uplift_assets.uplift.design import Design
from uplift_assets.warehouse.database import Warehouse

_OVERALL, _BY_DAY, _BY_STRATUM = 3, 1, 2  # SQL's grouping(day, stratum)


def losses(design: Design) -> Iterator[str]:
    """Who lost which rows, and the cure."""
    study, totals = design.study, design.totals
    for at, model in enumerate(study.models):
        if missed := int(totals["row_count"].sum() - totals[f"rows_has_{at}"].sum()):
            yield f"{model} lacks a prediction for {counted(missed, 'row')}: score them, or remove the model"
    if (lines := design.lacks_an_arm[design.cell_of_line]).any():
        lacking = np.array(design.arms.labels)[(design.cell_weights[design.lacks_an_arm] == 0).any(axis=0)]
        parts = [totals["day"][lines]] * bool(study.data.date) + [totals["stratum"][lines]] * bool(study.data.strata)
        cells = dict.fromkeys(" ".join(map(str, cell)) for cell in zip(*parts, strict=True))
        yield (
            f"{listing(cells) or 'the trial'} lacks rows of {listing(lacking)}, so its shares cannot be counted: "
            "leave dates out with data.skip_dates or --from and --to, use coarser strata, or declare data.shares"
        )
    if design.arms.absent:
        yield f"no row has the arm {listing(design.arms.absent)}: deliver its rows, or take it out of the study"


def coverage_check(design: Design, unmatched: dict[str, int]) -> Check:
    study, totals, used = design.study, design.totals, design.used
    shares = design.by_arm("row_count") / design.by_arm("row_count", np.ones_like(used))
    worst, limit = 0.0 if design.arms.absent else float(shares.min()), study.checks.coverage
    notes = [f"{design.rows:,} of {counted(int(totals['row_count'].sum()), 'row')} are used", *losses(design)]
    if not used.all():
        lost, kept = (totals["sum_y_0"][lines].sum() / totals["weight"][lines].sum() for lines in (~used, used))
        notes.insert(1, f"arm {design.arms.labels[shares.argmin()]!r} keeps {percent(shares.min())} of its rows")
        notes.append(f"mean {study.objective} is {digits(lost)} in the rows left out and {digits(kept)} in the rest")
    notes += unmatched_notes(unmatched)
    return Check("coverage", "pass" if worst >= limit else "fail", "; ".join(notes) + ".", worst, limit)


def enough_data_check(design: Design, clients: np.ndarray) -> tuple[Check, str | None]:
    """The bootstrap cannot see the spread of a handful of clients or conversions. Also returns why, if so."""
    study = design.study
    if clients.min() < FEWEST_FOR_VERDICT:
        seen = f"arm {design.arms.labels[clients.argmin()]!r} has {counted(int(clients.min()), 'client')}"
        why = f"too thin to trust an interval: {seen}, and {FEWEST_FOR_VERDICT} are needed"
        check = Check("enough_data", "warn", f"The data is {why}. Add clients.", int(clients.min()), FEWEST_FOR_VERDICT)
        return check, f"the data is {why}"
    events = np.minimum(design.by_arm("not_zero"), design.by_arm("not_one"))
    fewest, limit = int(events.min()), study.checks.enough_data
    seen = f"arm {design.arms.labels[events.argmin()]!r} has {counted(fewest, 'informative row')} of {study.objective}"
    if fewest >= limit:
        return Check("enough_data", "pass", f"The thinnest {seen}.", fewest, limit), None
    why = f"too thin to trust an interval: {seen}, and {limit} are needed"
    detail = f"The data is {why}. Rows count unless they are 0 (or 1, where that is usual). Use more days."
    return Check("enough_data", "warn", detail, fewest, limit), f"the data is {why}"


def sample_ratio_check(warehouse: Warehouse, design: Design) -> Check:
    """An exact binomial test of each arm overall, on each date and in each stratum, on the clients' effective size."""
    study, totals, limit = design.study, design.totals, design.study.checks.sample_ratio
    if not study.data.shares:
        return Check(
            "sample_ratio", "not_assessable", "Declare data.shares to have the arms' sizes tested.", None, limit
        )
    kinds = {_OVERALL: np.full(len(totals["cell"]), "")}
    kinds |= {_BY_DAY: totals["day"].astype(str)} if len(set(totals["day"].tolist())) > 1 else {}
    kinds |= {_BY_STRATUM: totals["stratum"]} if study.data.strata else {}
    names, weights, squares = [], [], []
    for kind, labels in kinds.items():
        values, index = np.unique(labels, return_inverse=True)
        names += [(kind, str(value)) for value in values]
        weights.append(np.zeros((len(values), len(design.arms))))
        np.add.at(weights[-1], (index, totals["arm_index"]), totals["weight"])
        squares.append(np.bincount(index, totals["squared_weight"]))
    weight, declared = np.concatenate(weights), design.chances[0]
    shares = weight / weight.sum(axis=1, keepdims=True)
    size = weight.sum(axis=1) ** 2 / _clustered(warehouse, design, names, np.concatenate(squares), shares[0])
    got, rest = shares * size[:, None], (1 - shares) * size[:, None]
    chance = np.where(shares > declared, betainc(got, rest + 1, declared), betainc(rest, got + 1, 1 - declared))
    off = np.abs(shares / declared - 1)
    trips = (2 * chance * chance.size < study.checks.significance) & (off > limit)
    line, arm = np.unravel_index(np.where(trips == trips.any(), chance, 2).argmin(), chance.shape)
    where = {_OVERALL: "overall", _BY_DAY: "on {}", _BY_STRATUM: "in {!r}"}[names[line][0]].format(names[line][1])
    seen = f"arm {design.arms.labels[arm]!r} has {percent(shares[line, arm])} {where}, against {percent(declared[arm])}"
    if not trips.any():
        detail = f"Arm sizes fit the declared shares, within chance or the limit. At worst, {seen} declared."
        return Check("sample_ratio", "pass", detail, float(off[line, arm]), limit)
    detail = (
        f"Arm sizes do not fit: {seen} declared. Look for rows lost from one arm in logging or a join. If the shares "
        "change by design, remove data.shares and they are counted for each date and stratum."
    )
    return Check("sample_ratio", "fail", detail, float(off[line, arm]), limit)


def _clustered(
    warehouse: Warehouse, design: Design, names: list[tuple[int, str]], squares: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Σw² for each slice, grown by how often two rows of one client share an arm beyond chance."""
    data = design.study.data
    if not (data.client or (data.unit and data.date)):
        return squares
    places, sums = {name: at for at, name in enumerate(names)}, np.zeros((2, len(names)))
    for part in warehouse.parts_for(3 * design.rows):
        found = warehouse.columns("client_shares", by_day=bool(data.date), by_stratum=bool(data.strata), **part)
        labels = {_BY_DAY: found["day"].astype("datetime64[D]"), _BY_STRATUM: found["stratum"]}
        for line, kind in enumerate(found["slice_kind"]):
            if (name := (kind, str(labels[kind][line]) if kind in labels else "")) in places:
                sums[:, places[name]] += found["all_pairs"][line], found["same_arm_pairs"][line]
    pairs, same_arm = np.maximum(sums - squares, 0)
    by_chance = shares @ shares
    stickiness = np.clip((same_arm[0] / pairs[0] - by_chance) / (1 - by_chance), 0, 1) if pairs[0] else 0
    return squares + stickiness * pairs
