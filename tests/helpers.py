import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w

import uplift_assets as ua
from uplift_assets.results.tables import TABLES

ROOT = Path(__file__).parents[1]
EXACT = {"replicates": 0, "cuts": "all"}
QUICK = {"replicates": 100, "cuts": 30}


def row(table, **where):
    """The one main row that matches. None matches null."""
    where = {**{name: v for name, v in (("segment", "all"), ("resample", "client")) if name in table}, **where}
    for column, value in where.items():
        table = table[table[column].isna() if value is None else table[column] == value]
    assert len(table) == 1, f"{len(table)} rows match {where}"
    return table.iloc[0]


def estimate(result, model, metric, **where):
    return row(result.metrics, model=model, metric=metric, **where)["estimate"]


def status(result, check, **where):
    return row(result.checks, check=check, **where)["status"]


def assert_same_estimates(left, right, rtol=1e-8):
    left_out = ["top_clients_share", "group_ratio_slope", "control_mean"]
    keys = ["model", "metric", "outcome", "arm", "axis", "at", "estimate"]
    frames = [
        result.metrics.query(f"resample == 'client' and metric not in {left_out}")[keys] for result in (left, right)
    ]
    pd.testing.assert_frame_equal(*(frame.reset_index(drop=True) for frame in frames), rtol=rtol, atol=1e-11)


def assert_same_tables(left, right, tables=TABLES):
    for name in tables:
        pd.testing.assert_frame_equal(getattr(left, name), getattr(right, name), rtol=1e-7, atol=1e-10, obj=name)


def one_arm_study(data=None, model=None, **sections):
    return {
        "data": {"arm": "arm", "control": "off", "outcomes": ["y"], **(data or {})},
        "models": {"m": model or {"uplift": {"y": "tau"}}},
        **sections,
    }


def one_arm_rows(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    tau, treated = random.normal(1, 1, rows), random.random(rows) < 0.5
    y = 5 + treated * tau + random.standard_normal(rows)
    return pd.DataFrame({"id": np.arange(rows), "arm": np.where(treated, "on", "off"), "y": y, "tau": tau})


def refusal(*arguments, **keywords):
    with pytest.raises(ua.InputError) as caught:
        ua.evaluate(*arguments, **keywords)
    return str(caught.value)


def save_study(path, study):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(tomli_w.dumps(study), encoding="utf-8")
    return path


def command_line(*arguments):
    return [sys.executable, "-m", "uplift_assets", *map(str, arguments)]


def run_command(*arguments, **keywords):
    return subprocess.run(command_line(*arguments), capture_output=True, text=True, timeout=300, **keywords)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what, seconds=240, every=0.3):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(every)
