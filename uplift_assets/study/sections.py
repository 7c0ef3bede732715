"""Every setting of a study, with its type and default."""

import codecs
import datetime
import os
import re
from numbers import Real
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from uplift_assets.errors.secrets import redacted
from uplift_assets.study import limits
from uplift_assets.study.dates import Dates


def _as_label(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | datetime.date) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | os.PathLike | datetime.date) else value


def _as_path(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
        raise ValueError("a backslash in double quotes is an escape in TOML; write the path with forward slashes")
    return value.replace("\\", "/") if isinstance(value, str) else value


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('expected a time zone name such as "Europe/Moscow" or "Asia/Shanghai"') from None
    return name


def _known_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        raise ValueError('expected an encoding such as "utf-8", "gbk" or "cp1251"') from None
    return name


def _all_or_count(value: Any) -> Any:
    if value != "all" and not (isinstance(value, int) and 2 <= value <= limits.CUTS):
        raise ValueError(f'expected "all" or a whole number from 2 to {limits.CUTS:,}')
    return value


def _as_bytes(value: Any) -> Any:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MG])B", value.strip().upper()) if isinstance(value, str) else None
    count = int(float(size[1]) * {"M": 1e6, "G": 1e9}[size[2]]) if size else value
    if not isinstance(count, int) or not 2.5e8 <= count <= 1e15:
        raise ValueError('expected a size of at least 250MB, such as "2GB"')
    return count


def _amount_or_by_arm(value: Any) -> Any:
    amounts = value.values() if isinstance(value, dict) else [value or 0]
    if not all(isinstance(amount, Real) and 0 <= float(amount) <= limits.MAGNITUDE for amount in amounts):
        raise ValueError('expected an amount of 0 or more, or one for each arm, as in { "sms" = 0.05 }')
    return value


Listed = BeforeValidator(_as_list)
Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$"), BeforeValidator(_as_label)]
Names = Annotated[list[Name], Listed]
Location = Annotated[str, Field(min_length=1), BeforeValidator(_as_path)]
Locations = Annotated[list[Location], Listed]
Amount = Annotated[float, Field(ge=0, le=limits.MAGNITUDE)]
SignedAmount = Annotated[float, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]
Amounts = Annotated[list[Amount], Field(max_length=limits.BUDGETS), Listed]
SignedAmounts = Annotated[list[SignedAmount], Field(max_length=limits.BUDGETS), Listed]
PositiveAmount = Annotated[float, Field(gt=0, le=limits.MAGNITUDE)]
Days = Annotated[int, Field(ge=0, le=366)]
Share = Annotated[float, Field(gt=0, lt=1)]
CurveName = Literal["ras", "qini", "aucc", "mt_aucc", "toc"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __repr__(self) -> str:
        return redacted(super().__repr__())

    __str__ = __repr__


class Lifetime(Section):
    """When a model or an arm is in the trial. Both ends are included."""

    since: datetime.date | None = None
    until: datetime.date | None = None

    @property
    def lifetime(self) -> Dates:
        return Dates(self.since, self.until)


class FileFormat(Section):
    """What a file may leave unsaid. It applies to every file of the study."""

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    delimiter: Annotated[str, Field(pattern=r"^[\t!#-~ ]$")] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: Name | None = None
    date_format: Name | None = None
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"


class Data(FileFormat):
    path: Locations = []
    query: Annotated[str | None, Field(repr=False)] = None
    database: Location | None = None
    driver: Annotated[str, Field(pattern=r"^[a-z0-9_]+$")] | None = None
    unit: Name | None = None
    client: Name | None = None
    date: Name | None = None
    skip_dates: Annotated[list[datetime.date], Listed] = []
    segments: Names = []
    arm: Name | None = None
    control: Name | None = None
    outcomes: Annotated[Names, Field(max_length=limits.OUTCOMES)] = []
    ratios: Annotated[dict[Name, tuple[Name, Name]], Field(max_length=limits.OUTCOMES)] = {}
    goal: Literal["maximise", "minimise"] = "maximise"
    weight: Name | None = None
    shares: dict[Name, Share] = {}
    shares_since: dict[datetime.date, dict[Name, Share]] = {}
    propensity: Name | None = None
    propensity_of: Literal["own_arm", "treatment"] | None = None
    strata: Names = []
    covariates: Annotated[Names, Field(max_length=limits.COVARIATES)] = []
    design: Literal["randomised", "observational"] = "randomised"
    randomised_by: Literal["row", "client", "date"] | None = None
    block: Name | None = None
    matures_after: Days | None = None
    cap: dict[Name, Annotated[float, Field(ge=0.5, lt=1)]] = {}
    fold: Name | None = None
    actual: Name | None = None
    known_clients: Location | None = None

    @property
    def is_in_a_warehouse(self) -> bool:
        return bool(self.driver) or "://" in (self.database or "")

    def shares_on(self, day: datetime.date | None) -> dict[str, float]:
        earlier = [since for since in self.shares_since if day and since <= day]
        return self.shares_since[max(earlier)] if earlier else self.shares


class Events(Section):
    """A table of what the units did, to be summed into their outcomes."""

    path: Locations = []
    sum: dict[Name, Name] = {}
    count: Name | None = None
    date: Name | None = None
    within_days: Days | None = None
    quiet_dates: Annotated[list[datetime.date], Listed] = []
    id: Name | None = None
    on: Literal["client", "unit"] | None = None

    @property
    def outcomes(self) -> list[str]:
        return [*self.sum, *filter(None, [self.count])]


class Cost(Section):
    rates: dict[Name, Amount] = {}
    per: Name | None = None
    column: Name | None = None
    fixed: Annotated[dict[Name, Amount] | float | None, BeforeValidator(_amount_or_by_arm)] = None
    revenue: Name | None = None

    @property
    def basis(self) -> str | None:
        """The column that cost is measured from; None where cost is fixed."""
        return self.column or self.per

    @property
    def fixed_by_arm(self) -> dict[str, float]:
        return self.fixed if isinstance(self.fixed, dict) else {}


class Decision(Section):
    baseline: Name | None = None
    min_gain: Amount = 0.0
    subsidy_rates: Amounts = []
    budgets: SignedAmounts = []
    total_budgets: SignedAmounts = []
    population: PositiveAmount | None = None
    value: PositiveAmount | None = None
    currency: Annotated[Name, Field(max_length=20)] | None = None
    assign: Literal["row", "client"] = "row"
    arm_mix: dict[Name, Amount] = {}
    metric: Name = "mae"
    threshold: float | None = None


class Guardrail(Section):
    """Bounds on a side outcome's change against the baseline."""

    min: SignedAmount | None = None
    max: SignedAmount | None = None


class Estimate(Section):
    estimator: Literal["adjusted", "ipw", "matched"] = "adjusted"
    adjust_by: Names | None = None
    curves: Annotated[list[CurveName], Field(min_length=1), Listed] = ["ras", "qini", "aucc", "mt_aucc", "toc"]
    cuts: Annotated[int | Literal["all"], BeforeValidator(_all_or_count)] = 200
    replicates: Annotated[int, Field(ge=0, le=limits.REPLICATES)] = 1000
    confidence: Annotated[float, Field(ge=0.5, le=0.9999)] = 0.95
    interval: Literal["expanded", "percentile"] = "expanded"
    seed: Annotated[int, Field(ge=0)] = 0


class Checks(Section):
    significance: Share = 0.004
    coverage: Annotated[float, Field(ge=0, le=1)] = 0.99
    sample_ratio: Amount = 0.02
    group_ratio: Amount = 0.1
    ate_error: Amount = 0.2
    crossover: Annotated[float, Field(ge=0, le=1)] = 0.01
    overlap: Share = 0.05
    enough_data: Annotated[int, Field(ge=0)] = 20


class Schedule(Section):
    start: datetime.date | None = None
    end: datetime.date | None = None
    hour: Annotated[int, Field(ge=0, le=23)] = 6
    windows: Annotated[list[Annotated[int, Field(ge=2, le=366)]], Listed] = [7, 28]
    looks: Annotated[int, Field(ge=1, le=3660)] = 28
    poll_seconds: Annotated[int, Field(ge=1)] | None = None
    store: Location = "results"
    report_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    keep_reports: Annotated[int, Field(ge=1)] | None = None
    keep_rows: Annotated[int, Field(ge=1)] | None = None
    keep_totals: Annotated[int, Field(ge=1)] | None = None


class Resources(Section):
    threads: Annotated[int, Field(ge=1, le=256)] | None = None
    memory: Annotated[int, BeforeValidator(_as_bytes)] | None = None
