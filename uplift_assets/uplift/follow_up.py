"""What is asked of a trial after its verdict: a policy, or the plan of the next one."""

from dataclasses import replace

from uplift_assets.errors import InputError
from uplift_assets.results.result import Result
from uplift_assets.study import Study
from uplift_assets.study.settings import Limit
from uplift_assets.totals.sums import SegmentTotals
from uplift_assets.uplift import parts
from uplift_assets.uplift.planning.plan import Plan, Wish, plan
from uplift_assets.uplift.policy.making import make_policy
from uplift_assets.uplift.policy.policy import Policy
from uplift_assets.uplift.trial import Trial


class FollowUp:
    def __init__(self, study: Study, totals: SegmentTotals) -> None:
        sums = {key: totals.sums[key] for key in totals.sums if parts.is_of_a_path(key)}
        self._study, self._totals = study, replace(totals, sums=sums, cuts={})

    def policy(self, model: str, limit: Limit) -> Policy:
        study = self._study
        if parts.RAS not in study.estimate.curves:
            raise InputError('A policy needs "ras" among estimate.curves.')
        return make_policy(Trial(study, self._totals), model, limit)

    def plan(self, result: Result, wish: Wish) -> Plan:
        return plan(Trial(self._study, self._totals), result, wish)
