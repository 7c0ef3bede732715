"""The Dagster UI and daemon, on this machine only."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from uplift_assets.pipeline.automation import STUDIES_VARIABLE, build_definitions
from uplift_assets.pipeline.graph import LATEST, VERDICT, Graph
from uplift_assets.pipeline.instance import dagster_home
from uplift_assets.pipeline.links import UI_VARIABLE, serve_reports
from uplift_assets.pipeline.spans import is_daily
from uplift_assets.pipeline.store import Store
from uplift_assets.study import Study


def serve(study_files: list[str], port: int) -> int:
    """Returns the exit status, once stopped."""
    build_definitions(*study_files)  # so that a fault is a message here, not a broken page there
    studies = [Study.load(path) for path in study_files]
    home = dagster_home(studies[0])
    if not os.environ.get("DAGSTER_HOME") and len({study.folder for study in studies}) > 1:
        print(f"Run history is in {home}. Set DAGSTER_HOME to that when you backfill the others.", file=sys.stderr)
    for study in studies:
        try:
            serve_reports(Store(study))
        except OSError as error:  # as when another `ui` already serves them
            print(f"This process does not serve the reports of {study.name}: {error.strerror}.", file=sys.stderr)
    paths = os.pathsep.join(str(Path(path).absolute()) for path in study_files)
    command = [sys.executable, "-W", "ignore:Function `dev_command` is superseded", "-m", "dagster", "dev"]
    command += ["--module-name", "uplift_assets.definitions", "--attribute", "defs"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    print(f"The UI is starting at http://127.0.0.1:{port}. Press Ctrl-C to stop it.", file=sys.stderr)
    for study in studies:
        page = f"http://127.0.0.1:{port}/assets/{Graph(study).name}/{LATEST if is_daily(study) else VERDICT}"
        print(f"The verdict of {study.name}: {page}", file=sys.stderr)

    def stop(*_: object) -> None:
        server.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)

    # Set first: started in the background, the server would inherit an ignored SIGINT and never stop.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    # Its own folder: Dagster would load a .env file from ours.
    variables = {"DAGSTER_HOME": str(home), STUDIES_VARIABLE: paths, UI_VARIABLE: "1"}
    server = subprocess.Popen(command, cwd=home, env=os.environ | variables)
    return server.wait()
