"""A policy as users hold it: saved, loaded, and run on new units."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from uplift_assets.errors import InputError
from uplift_assets.files.atomic import AnyPath, refuse_to_overwrite, replacing
from uplift_assets.files.decoding import as_text
from uplift_assets.study import Study
from uplift_assets.uplift.policy.allocation import allocate_to_file, allocate_to_frame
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
        arms_agree = len(policy.rates) == len(policy.arms) and policy.start in (None, *policy.arms)
        if policy.model not in Study(**policy.study).models or not arms_agree:
            raise InputError(f"{path}: the policy's model, arms and rates do not agree. Save it again.")
        return policy

    def allocate(self, units: Any) -> pd.DataFrame:
        """The columns `unit` and `arm`, for a frame or path of units with this model's predictions."""
        return allocate_to_frame(self, units)

    def allocate_to(self, units: Any, path: AnyPath) -> dict[str, int]:
        """The same, streamed to a CSV or Parquet file. Returns how many units got each arm."""
        refuse_to_overwrite(path, self._inputs)
        return allocate_to_file(self, units, path)
