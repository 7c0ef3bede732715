"""A policy as users hold it: saved, loaded, and run on new units."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from uplift_assets.errors import InputError
from uplift_assets.files.atomic import AnyPath, refuse_to_overwrite, replacing
from uplift_assets.files.decoding import as_text
from uplift_assets.results.differences import Range
from uplift_assets.results.money import Account, amount
from uplift_assets.study import Study
from uplift_assets.uplift.policy.allocation import allocate_to_file, allocate_to_frame
from uplift_assets.uplift.policy.profile import profile
from uplift_assets.uplift.policy.rule import Rule


class Policy(Rule):
    _inputs: tuple[str, ...] = ()  # the files that it was made from, which it never overwrites

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self.model_dump() == other.model_dump()

    def made_from(self, files: Iterable[AnyPath]) -> "Policy":
        policy = self.model_copy()
        policy._inputs = tuple(map(os.path.abspath, files))
        return policy

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._inputs

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def save(self, path: AnyPath) -> None:
        with replacing(path, self._inputs) as draft:
            draft.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: AnyPath) -> "Policy":
        try:
            with Path(path).open("rb") as binary:
                policy = cls.model_validate_json(as_text(binary).read())
        except (OSError, UnicodeError, ValidationError) as error:
            raise InputError(f"{path} is not a saved policy: {' '.join(str(error).split())[:200]}") from None
        if not policy.is_coherent:
            raise InputError(f"{path}: the policy's model, arms and rates do not agree. Save it again.")
        Study(**policy.study)
        return policy

    def __repr__(self) -> str:
        study = Study(**self.study)
        spent = Range.of({"estimate": self.expected_spend, "low": self.spend_low, "high": self.spend_high})
        net = Range.of({"estimate": self.expected_net_gain, "low": self.net_gain_low, "high": self.net_gain_high})
        account = Account(study, spent, Range.of({"estimate": self.expected_gain}), net)
        said = f"In the trial, {self.model}'s policy {account}."
        if spent.low < spent.high:
            said += f" Expect a spend of {amount(study, spent, study.decision.currency, interval=True)}."
        return " ".join([said, *(note for note in self.warnings or [] if not note.startswith("This policy"))])

    __str__ = __repr__

    def allocate(self, units: Any, *, roi: bool = False) -> pd.DataFrame:
        """The columns `unit` and `arm`, for a frame or path of units with this model's predictions.

        The predictions alone will do too, in any form that `score` takes.

        `roi` adds the predicted ROI of each unit's last step, or of its first if it takes none.
        """
        return allocate_to_frame(self, units, roi)

    def allocate_to(self, units: Any, path: AnyPath, *, roi: bool = False) -> dict[str, int]:
        """The same, streamed to a CSV or Parquet file. Returns how many units got each arm."""
        refuse_to_overwrite(path, self._inputs)
        return allocate_to_file(self, units, path, roi)

    def profile(self, units: Any, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """For each combination of these columns' values, how many `units` get each `arm`, and their `share`."""
        return profile(self, units, [by] if isinstance(by, str) else by)
