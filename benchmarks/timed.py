"""One timed job in a process of its own, so that its peak memory is its own. Prints JSON."""

import json
import sys
import time
from pathlib import Path


def in_python(study, variant):
    import pandas as pd

    import uplift_assets as ua

    study = ua.Study.load(study)
    frame = pd.read_parquet(study.locate(study.data.path[0])) if variant == "frame" else None
    if variant != "first call":
        ua.evaluate(study.model_dump(exclude_defaults=True) | {"folder": study.folder.parent / "warm-up"})
    started = time.perf_counter()
    result = ua.evaluate(study, frame)
    if variant == "allocate":
        result.policy("m0").allocate_to(study.locate(study.data.path[0]), study.folder / "arms.parquet")
    return time.perf_counter() - started


def main(interface, *arguments):
    if interface == "python":
        seconds = in_python(*arguments)
    else:
        from uplift_assets.cli import main as command

        seconds = None  # the caller times the whole process
        assert command([interface, *arguments]) == 0
    status = Path("/proc/self/status")
    peak = [int(line.split()[1]) / 1e6 for line in status.open() if line.startswith("VmHWM")] if status.exists() else []
    print(json.dumps({"seconds": seconds, "gigabytes": peak[0] if peak else float("nan")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
