"""The package as users get it: installed outside the checkout, running the demo, and showing it in the UI."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import ROOT, free_port, is_listening, wait_for
from tests.servers import running
from tests.test_services import BIN
from uplift_assets.results.tables import TABLES

INSTALLS = bool(os.environ.get("UPLIFT_TEST_INSTALLS"))
# Loaded by every Python of the new environment.
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    host = arguments[1] if event == "socket.connect" else arguments if event == "socket.getaddrinfo" else None
    if isinstance(host, tuple) and host[0] not in ("127.0.0.1", "localhost", "::1", None):
        print("reached for", host, file=open(os.environ["NETWORK_LOG"], "a"))
        raise OSError("no network")

if "NETWORK_LOG" in os.environ:
    sys.addaudithook(refuse)
"""


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in filter(None, [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    pytest.skip(f"no Python {version}")


def install(folder, version, requirement, versions=("-c", ROOT / "constraints.txt")):
    uv, python = BIN / "uv", folder / "venv/bin/python"
    subprocess.run(
        [uv, "venv", "-q", "--no-python-downloads", "--python", find_python(version), folder / "venv"], check=True
    )
    subprocess.run([uv, "pip", "install", "-q", "--python", python, *versions, requirement], check=True)
    (next(folder.glob("venv/lib/*/site-packages")) / "sitecustomize.py").write_text(NO_NETWORK)
    return [folder / "venv/bin/uplift-assets"]


def run_demo(program, folder):
    env = os.environ | {"NETWORK_LOG": str(folder / "network.log")}
    done = subprocess.run([*program, "demo"], cwd=folder, env=env, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert "BETTER: challenger beats champion" in done.stdout and " ui demo/study.toml" in done.stdout
    assert "Warning" not in done.stderr
    assert Path(done.stdout.split("Report: ")[1].splitlines()[0]).stat().st_size < 8e6
    assert len(list(folder.glob("demo/results/*/last_7d/metrics/*.parquet"))) == 14
    size = lambda name: sum(path.stat().st_size for path in folder.glob(f"demo/{name}/**/*") if path.is_file())  # noqa: E731
    assert size("results") < 10 * size("trial")
    expected = ua.evaluate(folder / "demo/study.toml", start="2026-12-08", end="2026-12-14")
    for table in set(TABLES) - {"verdicts", "guardrails"}:
        stored = pd.read_parquet(folder / f"demo/results/ride_discounts/last_7d/{table}/2026-12-14.parquet")
        pd.testing.assert_frame_equal(stored, getattr(expected, table), rtol=1e-8, obj=table)
    assert not (folder / "network.log").exists()
    return env


@pytest.mark.skipif(not INSTALLS, reason="set UPLIFT_TEST_INSTALLS=1 to install into new environments")
def test_from_a_git_url_on_python_3_13(tmp_path):
    run_demo(install(tmp_path, "3.13", f"git+{ROOT.as_uri()}"), tmp_path)


def test_from_a_wheel_with_the_lowest_versions_and_in_the_ui(page, tmp_path):
    program = [sys.executable, "-m", "uplift_assets"]
    if INSTALLS:
        subprocess.run(
            [BIN / "uv", "build", "-q", "--python", sys.executable, "-o", tmp_path / "dist", ROOT], check=True
        )
        needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        lowest = ["--resolution=lowest-direct", *needs]
        program = install(tmp_path, "3.11", next(tmp_path.glob("dist/*.whl")), lowest)
    env, port = run_demo(program, tmp_path), free_port()
    with running(
        [*program, "ui", "demo/study.toml", "--port", str(port)], tmp_path / "ui.log", cwd=tmp_path, env=env
    ) as ui:
        wait_for(lambda: is_listening(port), "the UI")
        page.set_default_timeout(90_000)
        site = f"http://127.0.0.1:{port}"
        page.goto(f"{site}/locations/uplift_assets.definitions:defs/asset-groups/ride_discounts")
        for asset in ("trial_rows", "ranked_totals", "report"):
            page.get_by_text(asset, exact=True).first.wait_for()
        page.goto(f"{site}/assets/ride_discounts/ranked_totals?view=checks")
        page.get_by_text("Execution history").click()
        page.get_by_text("2026-12-13").first.wait_for()
        page.goto(f"{site}/assets/ride_discounts/last_28d/report?view=partitions&partition=2026-12-14")
        page.get_by_text("challenger beats champion").first.wait_for()
        page.get_by_role("row").filter(has_text="curve").get_by_text("Show Markdown").first.click()
        page.wait_for_function("document.querySelector('img[alt=\"RAS curves\"]')?.naturalWidth > 0")
    assert ui.returncode == 0 and not is_listening(port)
    assert not (tmp_path / "network.log").exists()
