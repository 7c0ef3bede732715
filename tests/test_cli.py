import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import QUICK, ROOT, command_line, run_command, save_study
from uplift_assets.cli import main
from uplift_assets.simulate import simulate_trial


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def study(tmp_path):
    trial = simulate_trial(30_000, arms=3)
    trial.rows.to_parquet("trial.parquet")
    return str(save_study(tmp_path / "s.toml", trial.study(data={"path": "trial.parquet"}, estimate=QUICK)))


def test_evaluate_writes_everything_and_bad_input_leaves_it_whole(study, tmp_path, capsys):
    assert main(["evaluate", study]) == 0
    assert "BETTER: challenger beats champion" in capsys.readouterr().out
    written = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert {"metrics.csv", "comparisons.csv", "curves.csv", "checks.csv", "verdicts.csv", "report.html"} < set(written)
    result = json.loads(written["result.json"], parse_constant=pytest.fail)
    assert result["verdicts"][0]["verdict"] == "better" and "path" not in result["study"]["data"]
    pd.read_parquet("trial.parquet").drop(columns="gmv").to_parquet("trial.parquet")
    done = run_command("evaluate", study)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no column 'gmv'" in done.stderr and "Traceback" not in done.stderr
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == written


def test_require_better_is_a_gate(study, tmp_path):
    assert [main(["evaluate", study, "--require-better", model]) for model in ("challenger", "champion")] == [0, 2]
    with open(study, "a") as file:
        file.write('[decision]\nbaseline = "challenger"\n')
    assert main(["evaluate", study, "--require-better", "champion"]) == 1


def test_allocate_from_a_study_and_from_a_saved_policy(study):
    limit = ["--model", "challenger", "--budget", "1"]
    assert main(["allocate", study, "trial.parquet", *limit, "--out", "a.csv", "--save-policy", "p.json"]) == 0
    assert main(["allocate", "p.json", "trial.parquet", "--out", "b.parquet"]) == 0
    expected = ua.evaluate(study).policy("challenger", budget=1).allocate("trial.parquet")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv", dtype=str), expected)
    pd.testing.assert_frame_equal(pd.read_parquet("b.parquet"), expected)


@pytest.mark.parametrize(
    "arguments",
    [
        ["evaluate", "absent.toml"],
        ["init", "absent.csv"],
        ["backfill", "s.toml", "--from", "yesterday"],
        ["demo", "."],
        ["ui", "no.toml"],
    ],
)
def test_bad_input_exits_with_two(arguments, study, tmp_path, capsys):
    (tmp_path / "trial").mkdir()
    assert main(arguments) == 2
    assert capsys.readouterr().err.startswith("uplift-assets: ")


def test_help_and_import_load_nothing_heavy():
    code = (
        "import sys, uplift_assets.cli as cli; cli.main([]); light = set(sys.modules); import uplift_assets.api;"
        "print(light & {'numpy', 'pandas', 'duckdb', 'pydantic'}, 'dagster' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "set() False"


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_in_a_terminal():
    import pty
    import termios

    code = (
        "import time; from uplift_assets.warehouse.progress import progress\n"
        "with progress('Summing', 2, ' rows') as advance: time.sleep(1.1); advance(1)"
    )
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([sys.executable, "-c", code], stderr=terminal, check=True)
    assert b"Summing:  50%" in os.read(screen, 1000)
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


@pytest.mark.parametrize(("name", "words"), [("discounts", "True, on new orders"), ("forecasts", "resampled by week")])
def test_examples(name, words):
    assert words in " ".join(
        subprocess.check_output([sys.executable, ROOT / "examples" / name / "run.py"], text=True).split()
    )


def test_a_closed_pipe_gives_no_traceback(tmp_path):
    simulate_trial(500, arms=2).rows.to_parquet(tmp_path / "trial.parquet")
    command = command_line("init", "trial.parquet")
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
