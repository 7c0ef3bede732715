"""The demo in a team's own Dagster: a table of who gets what, downstream of the policy, and an alert on a new verdict.

After `uplift-assets demo`, run: dagster dev -f examples/alerts/definitions.py
"""

import dagster as dg
import pandas as pd

import uplift_assets as ua
from uplift_assets.definitions import build_definitions


def definitions_for(study: str, name: str, window: str) -> dg.Definitions:
    ours = build_definitions(study, owners=["team:growth"])
    verdict, policy = dg.AssetKey([name, "latest_verdict"]), dg.AssetKey([name, window, "policy"])
    days = ours.resolve_assets_def(policy).partitions_def

    @dg.asset(ins={"policy": dg.AssetIn(policy)}, partitions_def=days)
    def arm_shares(policy: ua.Policy) -> pd.DataFrame:
        """This fails, and so deploys nothing, where the trial failed a check."""
        return pd.DataFrame({"arm": policy.arms, "share": policy.expected_shares})

    @dg.sensor(default_status=dg.DefaultSensorStatus.RUNNING)
    def changed_verdict(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        event = context.instance.get_latest_materialization_event(verdict)
        if event is None:
            return dg.SkipReason("There is no verdict yet.")
        word, dates = (event.asset_materialization.metadata[name].value for name in ("verdict", "dates"))
        if word == context.cursor:
            return dg.SkipReason(f"Still {word}.")
        message = f"On {dates} the verdict went from {context.cursor or 'none'} to {word}."
        context.log.warning(message)  # send it to your chat or pager here
        context.update_cursor(word)
        return dg.SkipReason(message)

    return dg.Definitions.merge(ours, dg.Definitions(assets=[arm_shares], sensors=[changed_verdict]))


@dg.definitions
def defs() -> dg.Definitions:
    return definitions_for("demo/study.toml", "ride_discounts", "last_28d")
