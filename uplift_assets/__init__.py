"""Would the new model earn more at our budget, how sure is that, and can the data be trusted?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uplift_assets.errors import InputError
from uplift_assets.files.release import VERSION

if TYPE_CHECKING:
    from uplift_assets.api import evaluate
    from uplift_assets.evaluation.evaluation import Evaluation
    from uplift_assets.evaluation.totals import Totals
    from uplift_assets.study import Study
    from uplift_assets.training.folds import cross_predict
    from uplift_assets.training.score import score
    from uplift_assets.training.scorer import make_scorer
    from uplift_assets.uplift.policy.policy import Policy

__version__ = VERSION
__all__ = ["Evaluation", "InputError", "Policy", "Study", "Totals", "cross_predict", "evaluate", "make_scorer", "score"]

# Loaded on first use, so that importing the package and `--help` stay quick.
_HOMES = {
    "evaluate": "api",
    "score": "training.score",
    "make_scorer": "training.scorer",
    "cross_predict": "training.folds",
    "Evaluation": "evaluation.evaluation",
    "Totals": "evaluation.totals",
    "Study": "study",
    "Policy": "uplift.policy.policy",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
