"""What each column probably is, from its name and its values."""

import re
from dataclasses import dataclass, field

from uplift_assets.inputs.draft.profile import Column
from uplift_assets.inputs.fields import Field, find_columns
from uplift_assets.study.labels import arm_key, name_key, tidy_label
from uplift_assets.study.models import ANY_ARM
from uplift_assets.study.rules import NO_MODEL

_WORDS = {
    "arm": "arm treatment treated treat variant group segment discount coupon w t группа 组别 分组",
    "control": "control ctrl none no holdout off untreated placebo контроль 对照 对照组",
    "id": "id uuid key unit номер",
    "client": "client customer user household rider member account клиент 用户 客户",
    "outcome": "gmv revenue spend sales amount dollars profit margin visit conversion converted orders purchase "
    "outcome response y voted churn выручка 金额",
    "actual": "actual target truth true fact label y volume dollars amount demand факт",
    "uplift": "uplift tau cate ite effect lift",
    "score": "score rank",
    "filler": "pred predicted prediction hat mu",
    "fold": "fold",
    "challenger": "challenger new candidate",
}


def _tokens(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def sounds_like(role: str, name: str) -> bool:
    return bool(set(_tokens(name)) & set(_WORDS[role].split()))


@dataclass
class Guesses:
    data: dict[str, str | list[str]] = field(default_factory=dict)
    models: dict[str, dict[tuple[str, ...], str]] = field(default_factory=dict)  # dotted key to column
    treated: list[str] = field(default_factory=list)

    @property
    def is_forecast(self) -> bool:
        return "actual" in self.data


def _is_control(label: str) -> bool:
    return arm_key(label) == "0" or sounds_like("control", label)


def _control(arm: Column) -> str:
    """By its label, or else the largest arm."""
    return max(arm.values, key=_is_control)


def _families(arm: Column, columns: list[Column]) -> dict[str, tuple[str, list[Column]]]:
    """Patterns such as `model_{arm}` that have a column for every arm (predicted) or every treated one (uplift)."""
    control, header = _control(arm), [column.name for column in columns]
    treated = [tidy_label(label) for label in arm.values if arm_key(label) != arm_key(control)]
    found: dict[str, tuple[str, list[Column]]] = {}
    for name in header if treated else []:
        for match in re.finditer(rf"(?<![^\W_]){re.escape(treated[0])}(?![^\W_])", name, re.IGNORECASE):
            pattern = name[: match.start()] + ANY_ARM + name[match.end() :]
            places = find_columns(header, [Field("prediction:", pattern, "number", "")])
            members = {member.name.removeprefix("prediction:"): columns[at[0]] for member, at in places.items()}
            wanted = [members.get(arm_key(label)) for label in treated]
            level = members.get(arm_key(control))
            # One column that happens to end in the one treated arm's label is no family.
            if all(wanted) and pattern != ANY_ARM and (level or len(treated) > 1 or sounds_like("uplift", name)):
                found[pattern] = ("predicted" if level else "uplift", list(filter(None, [level, *wanted])))
    return found


def _arm(columns: list[Column], numbers: list[Column]) -> Column | None:
    def evidence(column: Column) -> tuple[int, bool, bool]:
        named, has_control = sounds_like("arm", column.name), _is_control(_control(column))
        predicted = sum(len(members) for _, members in _families(column, numbers).values())
        return predicted, named and has_control, named or (column.mean is None and has_control)

    best = max((column for column in columns if len(column.values) > 1), key=evidence, default=None)
    return best if best and any(evidence(best)) else None


def _target(pattern: str, kind: str, members: list[Column], candidates: list[Column]) -> Column:
    """The outcome that a pattern names, or else the one whose mean its predictions are nearest to."""
    if named := [column for column in candidates if set(_tokens(column.name)) <= set(_tokens(pattern))]:
        return max(named, key=lambda column: len(column.name))
    mean = sum(member.mean or 0 for member in members) / len(members)

    def distance(column: Column) -> float:
        gap = abs((column.mean or 0) - mean) / (abs(mean) or 1) if kind == "predicted" else 0
        return gap if sounds_like("outcome", column.name) else gap + 0.25

    return min(candidates, key=distance)


def _model_name(pattern: str, outcome: str) -> str:
    dropped = {*_tokens(outcome), *_WORDS["filler"].split(), *_WORDS["uplift"].split()}
    name = "_".join(token for token in _tokens(pattern.replace(ANY_ARM, " ")) if token not in dropped)
    return f"{name}_model" if name in NO_MODEL else name or "model"


def _uplift(guesses: Guesses, arm: Column, numbers: list[Column]) -> None:
    control, families = _control(arm), _families(arm, numbers)
    guesses.data |= {"arm": arm.name, "control": tidy_label(control)}
    treated = {arm_key(label): tidy_label(label) for label in arm.values if arm_key(label) != arm_key(control)}
    guesses.treated = sorted(treated.values(), key=lambda label: (len(label), label))
    rest = [c for c in numbers if c is not arm and not any(c in members for _, members in families.values())]
    for column in list(rest) if len(treated) == 1 else []:
        if kind := next((kind for kind in ("uplift", "score") if sounds_like(kind, column.name)), None):
            families[column.name] = (kind, [column])
            rest.remove(column)
    outcomes: list[str] = []
    for pattern, (kind, members) in families.items() if rest else []:
        outcome = _target(pattern, kind, members, rest).name
        outcomes.append(outcome)
        settings = guesses.models.setdefault(_model_name(pattern, outcome), {})
        if not any(kind == "score" or key[-1] in (outcome, "score") for key in settings):
            settings[(kind,) if kind == "score" else (kind, outcome)] = pattern
    outcomes.sort(key=lambda name, counts=tuple(outcomes): -counts.count(name))  # type: ignore[misc]
    outcomes += [
        column.name for column in rest if sounds_like("outcome", column.name) and len(_tokens(column.name)) < 3
    ]
    guesses.data["outcomes"] = list(dict.fromkeys(outcomes)) or [column.name for column in rest[-1:]]
    guesses.models = {
        name: settings
        for name, settings in guesses.models.items()
        if any(key[-1] in (outcomes[0], "score") for key in settings)
    }


def guess(columns: list[Column]) -> Guesses:
    guesses = Guesses()
    ids = [c for c in columns if sounds_like("id", c.name) or (sounds_like("client", c.name) and not c.values)]
    clients = [
        c
        for c in columns
        if name_key(c.name) in _WORDS["client"].split() or (c in ids and sounds_like("client", c.name))
    ]
    roles = {
        "unit": [column for column in ids if column.is_unique],
        "client": [column for column in clients if not column.is_unique],
        "date": [column for column in columns if column.is_date],
        "fold": [column for column in columns if sounds_like("fold", column.name) and len(column.values) > 1],
    }
    guesses.data = {role: found[0].name for role, found in roles.items() if found}
    rest = [column for column in columns if column not in ids and column.name not in guesses.data.values()]
    numbers = [column for column in rest if column.mean is not None]
    if arm := _arm(rest, numbers):
        _uplift(guesses, arm, numbers)
    elif len(numbers) > 1:
        actual = max(numbers, key=lambda column: sounds_like("actual", column.name))
        guesses.data.pop("fold", None)
        guesses.data["actual"] = actual.name
        scale = abs(actual.mean or 0) or 1
        near = [c for c in numbers if c is not actual and abs((c.mean or 0) - (actual.mean or 0)) <= 0.75 * scale]
        guesses.models = {column.name: {("prediction",): column.name} for column in near}
    guesses.models = dict(sorted(guesses.models.items(), key=lambda model: sounds_like("challenger", model[0])))
    return guesses
