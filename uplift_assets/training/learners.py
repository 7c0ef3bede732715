"""How the modelling libraries' estimators are fitted and asked. They differ in what they take for control."""

from inspect import signature
from typing import Any

import numpy as np

from uplift_assets.errors import InputError
from uplift_assets.inputs.arrays import ArmColumn
from uplift_assets.study.labels import arm_key

_NAMES_FOR_THE_ARM = ("treatment", "T", "arm", "w")


def _last_step(estimator: Any) -> Any:
    """Of a pipeline, or of a search."""
    if hasattr(estimator, "steps"):
        return _last_step(estimator.steps[-1][1])
    return _last_step(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def arm_parameter(estimator: Any) -> str | None:
    """Under which name an uplift estimator's `fit` takes the arm. None for an ordinary one."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return (parameter := arm_parameter(last)) and f"{name}__{parameter}"
    last = _last_step(estimator)
    taken = signature(last.fit).parameters if hasattr(last, "fit") else {}
    return next((name for name in _NAMES_FOR_THE_ARM if name in taken), None)


def expected_outcome(fitted: Any, features: Any) -> np.ndarray:
    """A classifier's is its classes' mean, by their chances."""
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(features) @ np.asarray(fitted.classes_, float))
    return np.asarray(fitted.predict(features)).reshape(-1)


def predicted_uplift(fitted: Any, features: Any, arms: ArmColumn, control: str) -> Any:
    """EconML is told which arm is control. causalml has its own `control_name`, and scikit-uplift takes 0 for it."""
    if hasattr(fitted, "effect"):
        treated = dict(zip(arms.labels, arms.values, strict=True))
        untreated = treated.pop(control)
        return {label: fitted.effect(features, T0=untreated, T1=value) for label, value in treated.items()}
    own, keys = arm_key(str(getattr(_last_step(fitted), "control_name", 0))), list(map(arm_key, arms.labels))
    if own == arm_key(control) or own not in keys:
        return fitted.predict(features)
    if len(keys) > 2 or np.shape(uplift := fitted.predict(features))[1:] not in ((), (1,)):
        raise InputError(f"The estimator takes {own!r} for control, not {control!r}. Set its control_name.")
    return -np.asarray(uplift)


def fit_and_predict_uplift(unfitted: Any, control: Any, features: Any, y: Any, arm: Any, held_out: Any) -> Any:
    arms, parameter = ArmColumn.of("arm", arm), str(arm_parameter(unfitted))
    control, last = arms.control(control), _last_step(unfitted)
    if hasattr(last, "effect"):
        unfitted.fit(np.asarray(y), np.asarray(arm), X=features)
        return predicted_uplift(unfitted, held_out, arms, control)
    if hasattr(last, "control_name"):
        last.control_name = arms.values[arms.labels.index(control)]
    elif len(arms.values) == 2:
        arm = (arms.place != arms.labels.index(control)).astype(int)
    unfitted.fit(X=features, y=np.asarray(y), **{parameter: np.asarray(arm)})
    return unfitted.predict(held_out)
