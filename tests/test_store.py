"""Nothing stored is lost, mixed or leaked."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import dagster as dg
import fsspec
import pandas as pd
import pyarrow.parquet as pq
import pytest

import uplift_assets as ua
from tests.helpers import ROOT, command_line, row, run_command, wait_for
from tests.pipelines import Project, assert_same_store, day, doubled, provenance
from uplift_assets.cli import main
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline import publishing, rows
from uplift_assets.pipeline.graph import Graph, Node
from uplift_assets.pipeline.spans import DAY
from uplift_assets.pipeline.store import Store
from uplift_assets.results.tables import TABLES


def superseded(project, table):
    return pd.read_parquet(project.store / "superseded" / table)


def files_that_hold(folder, text):
    """Parquet is searched as its values and metadata, since it is compressed."""

    def content(path):
        if path.suffix != ".parquet":
            return path.read_bytes().decode(errors="replace")
        return f"{pq.read_table(path).to_pylist()} {pq.read_metadata(path).metadata}"

    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file() and text in content(path)
    )


def test_an_archived_day_is_kept_and_its_windows_go_on_using_it(done):
    expected = ua.evaluate(done.study, start=day(2), end=day(3)).metrics
    before = done.written()
    done.file(2).unlink()
    assert f"Input for '{day(2)}' has gone" in done.backfill()
    assert not done.changed_since(before)
    done.change(data={"outcomes": ["gmv"]})  # which would have the day read again
    done.backfill()
    found = done.stored("last_2d/metrics", 3)
    assert row(found, model="champion", metric="gain")["estimate"] == pytest.approx(
        row(expected, model="champion", metric="gain", outcome="gmv")["estimate"]
    )


def test_an_archived_day_that_lacks_a_new_column_is_named(done, capsys):
    done.file(1).unlink()
    done.change(data={"covariates": ["order_id"]})
    assert main(["backfill", str(done.study)]) == 2
    assert (
        f"{day(1)}: the input no longer holds this day, and its stored rows lack the column 'order_id'"
        in capsys.readouterr().err
    )
    done.change(data={"skip_dates": [day(1)]})  # the cure
    done.backfill()
    assert len(done.stored("trial_rows", 1)) == 500 and len(done.stored("metrics", 1))


def in_two_files(project, number):
    project.deliver(number, lambda rows: rows[:300])
    project.rows(number)[300:].to_parquet(second := project.folder / "trial/second.parquet")
    return second


def test_part_of_a_day_that_disappears_is_kept_but_a_day_written_again_is_a_correction(tmp_path, capsys):
    project = Project(tmp_path, days=1, windows=())
    second = in_two_files(project, 1)
    project.backfill()
    second.unlink()
    assert "has gone" in project.backfill()
    assert set(project.stored("metrics", 1)["rows"]) == {500} and project.due() == {}

    late = project.rows(1)[:3].assign(order_id=[901, 902, 903])
    late.to_parquet(tmp_path / "trial/late.parquet")
    assert main(["backfill", str(project.study)]) == 2
    assert "no longer holds 'trial/second.parquet'" in capsys.readouterr().err
    assert len(project.stored("trial_rows", 1)) == 500

    shutil.rmtree(tmp_path / "trial")
    (tmp_path / "trial").mkdir()
    project.rows(1)[10:].to_parquet(tmp_path / "trial/written-again.parquet")
    assert "has gone" not in project.backfill()
    assert set(project.stored("metrics", 1)["rows"]) == {490}
    assert len(superseded(project, "trial_rows")) == 500


def test_predictions_that_roll_out_of_their_file_are_kept(tmp_path):
    project = Project(tmp_path, days=2, windows=())
    scores = project.trial.rows.set_index("order_id").filter(like="challenger_")
    scores.to_parquet(tmp_path / "scores.parquet", index=True)
    project.change(models={"challenger": {"path": "scores.parquet", **project.settings["models"]["challenger"]}})
    project.backfill()
    scores[500:].to_parquet(tmp_path / "scores.parquet", index=True)
    assert f"Input for '{day(1)}' has gone" in project.backfill()
    assert set(project.stored("metrics", 1)["coverage"]) == {1} and project.due() == {}


@pytest.mark.parametrize("fault", ["unmounted", "unreadable"])
def test_a_source_that_cannot_be_read_is_one_failed_tick(fault, done):
    before = done.written()
    if fault == "unmounted":
        shutil.rmtree(done.folder / "trial")
    else:
        done.due()
        for number in (1, 2, 3):
            done.file(number).write_bytes(b"cut short")
    with dg.instance_for_test() as instance, pytest.raises(dg.Failure, match="trial"):
        done.settle(instance)
    assert not done.changed_since(before)


def test_an_unmounted_folder_fails_a_backfill_that_lacks_a_day(done, capsys):
    shutil.rmtree(done.folder / "trial")
    assert main(["backfill", str(done.study)]) == 0
    done.change(schedule={"end": day(4)})
    assert main(["backfill", str(done.study)]) == 2
    assert "no file is at 'trial'" in capsys.readouterr().err


def test_a_replaced_result_stays_readable_with_when_and_why(done, backfilled):
    started = pd.Timestamp.now("UTC")
    done.deliver(3, doubled)
    done.backfill()
    for table in set(TABLES) - {"guardrails"}:  # which is empty here
        kept, was = superseded(done, f"last_2d/{table}"), backfilled.stored(f"last_2d/{table}", 3)
        pd.testing.assert_frame_equal(kept[was.columns], was)
        assert set(kept["superseded_because"]) == {f"other rows for '{day(3)}'"}
        assert set(kept["partition"]) == {str(day(3))} and (kept["superseded_at"] > started).all()
    promoted = done.stored("last_2d/verdicts", 3)
    done.change(models={"champion": None})
    done.backfill(day(3), day(3))
    kept = superseded(done, "last_2d/verdicts").query("superseded_because.str.startswith('a change of models')")
    assert kept["reason"].tolist() == promoted["reason"].tolist() and "champion" in set(kept["baseline"])


@pytest.fixture
def released(tmp_path):
    shutil.copytree(ROOT / "tests/released/0.1.0", tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.parametrize("has_input", [True, False])
def test_a_store_of_format_1_opens_whole(has_input, released):
    store = released / "results/rides"
    names = [path.relative_to(store) for table in [*TABLES, "trial_rows"] for path in store.glob(f"**/{table}/*")]
    old = {name: pd.read_parquet(store / name) for name in names}
    if not has_input:
        shutil.rmtree(released / "trial")
    assert main(["backfill", str(released / "study.toml")]) == 0
    assert {provenance(path)["format"] for path in store.glob("[!s]*/**/*.parquet")} == {2}
    for name, table in old.items():
        if "trial_rows" in name.parts:
            pd.testing.assert_frame_equal(pd.read_parquet(store / name), table)
            continue
        (path,) = (store / "superseded" / name.parent).glob(f"{name.stem}_*")
        kept = pd.read_parquet(path)
        pd.testing.assert_frame_equal(kept[table.columns], table)
        assert set(kept["superseded_because"]) <= {f"an upgrade from 0.1.0 to {ua.__version__}"}
    effects = [row(table, metric="ate")["estimate"] for table in (old[names[0]], pd.read_parquet(store / names[0]))]
    assert effects[0] == pytest.approx(effects[1])


def test_a_policy_of_format_1_gives_the_same_arms(released):
    allocated = ua.Policy.load(released / "policy.json").allocate(released / "trial/rows.parquet")
    pd.testing.assert_frame_equal(allocated, pd.read_csv(released / "arms.csv", dtype=str))


def test_a_store_in_a_newer_format_is_left_alone(done):
    path = done.store / f"verdicts/{day(1)}.parquet"
    pq.write_table(
        pq.read_table(path).replace_schema_metadata({"uplift_assets": '{"format": 99, "version": "9"}'}), path
    )
    with pytest.raises(ua.InputError, match="newer format"):
        done.backfill()


def test_erasing_a_client_reaches_every_file_and_lasts(done, capsys):
    client = done.stored("last_2d/influence", 2)["client"][0]
    done.deliver(2, doubled)
    done.backfill()
    done.change(schedule={"windows": []})
    held = files_that_hold(done.store, f"{client}")
    assert {"superseded", "last_2d", "trial_rows", "ranked_totals"} < {name.split("/")[0] for name in held}
    assert main(["erase", str(done.study), "--client", client, "--dry-run"]) == 0
    assert files_that_hold(done.store, client) == held
    assert main(["erase", str(done.study), "--client", client, "nobody"]) == 0
    theirs = (done.trial.rows["client_id"] == client).sum()
    said = capsys.readouterr().out
    assert f"Erased {theirs} rows" in said and "No stored file names 'nobody'" in said
    assert files_that_hold(done.store, client) == []
    done.deliver(2)  # the input still holds the client
    done.backfill()
    assert files_that_hold(done.store, client) == files_that_hold(done.folder / ".dagster", client) == []
    assert sum(done.stored("metrics", number)["rows"][0] for number in (1, 2, 3)) == 1500 - theirs


def test_erasing_a_client_from_a_store_of_format_1(released):
    store = released / "results/rides"
    reason = pd.read_parquet(store / "last_2d/verdicts/2026-12-02.parquet")["reason"][0]
    client = reason.split("client ")[1].split(" alone")[0]
    (store / "last_2d/report").mkdir()
    (store / "last_2d/report/2026-12-02.html").write_text(f"<p>{reason}</p>")
    assert main(["erase", str(released / "study.toml"), "--client", client]) == 0
    assert files_that_hold(store, client) == []
    shutil.rmtree(released / "trial")
    assert main(["backfill", str(released / "study.toml")]) == 0
    assert files_that_hold(store, client) == []


def test_erasing_dates(done):
    done.deliver(1, doubled)
    done.backfill()
    assert main(["erase", str(done.study)]) == 2
    done.file(1).unlink()
    assert main(["erase", str(done.study), "--to", str(day(1))]) == 0
    assert not [path for path in done.store.rglob(f"{day(1)}*") if "locks" not in path.parts]
    holding_day_1 = {path.parent.name for path in done.store.rglob(f"last_2d/*/{day(2)}*.parquet")}
    assert "verdicts" in holding_day_1 and not holding_day_1 & {"client_totals", "ranked_totals", "influence"}
    assert set(done.due()) == {2, 3}  # whose running verdict rested on it
    done.backfill()
    assert set(done.stored("last_2d/metrics", 2)["rows"]) == {500}


def test_no_output_replaces_a_stored_file(done, capsys):
    before, rows = done.written(), done.store / f"trial_rows/{day(1)}.parquet"
    assert main(["totals", str(done.study), f"--out={rows}"]) == 2
    assert "is in the store" in capsys.readouterr().err and done.changed_since(before) == []


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    content[60:90] = bytes(255 - byte for byte in content[60:90])
    path.write_bytes(content)


def test_damaged_files_are_made_again(done, backfilled):
    done.due()
    for name in ("trial_rows", "client_totals", "last_2d/ranked_totals", "last_2d/curves"):
        flip_bytes(done.store / f"{name}/{day(2)}.parquet")
    for name in (
        f"checks/{day(1)}.parquet",
        f"report/{day(3)}.html",
        f"last_2d/policy/{day(3)}.json",
        "history/all.parquet",
    ):
        os.truncate(done.store / name, 100)
    done.backfill()
    assert_same_store(done, backfilled)
    assert (done.store / f"report/{day(3)}.html").read_text().endswith("</html>")
    assert ua.Policy.load(done.store / f"last_2d/policy/{day(3)}.json").at == 1


KILLED = """
import os, sys
from uplift_assets.cli import main
from uplift_assets.definitions import build_definitions
from uplift_assets.pipeline.store import Store

write = Store.write

def die_part_way(self, name, fill, **how):
    if name.startswith("last_2d/ranked_totals"):
        return write(self, name, lambda draft: (fill(draft), os.kill(os.getpid(), 9)))
    write(self, name, fill, **how)

Store.write = die_part_way
main(["backfill", sys.argv[1]])
"""


def test_a_killed_run_loses_nothing_and_the_next_clears_up_after_it(done, backfilled, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    done.deliver(3, doubled)
    assert subprocess.run([sys.executable, "-c", KILLED, done.study], env=env, timeout=200).returncode == -9
    pd.testing.assert_frame_equal(done.stored("last_2d/verdicts", 3), backfilled.stored("last_2d/verdicts", 3))
    assert list(temporary.glob("uplift-assets-*/")) and list(done.store.glob(".state/drafts/*/*"))
    done.deliver(3)
    assert run_command("backfill", done.study, env=env).returncode == 0
    assert_same_store(done, backfilled)
    assert not list(temporary.glob("uplift-assets-*"))
    with done.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())


def test_four_backfills_at_once(backfilled, tmp_path):
    project = Project(tmp_path)
    command = command_line("backfill", project.study)
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(4)]
    outputs = [process.communicate(timeout=300)[0] for process in runs]
    assert [process.returncode for process in runs] == [0] * 4, outputs
    assert_same_store(project, backfilled)


@pytest.mark.parametrize("overtaken_at", ["trial_rows", "arm_totals", "ranked_totals", "metrics", "verdicts"])
def test_a_writer_that_is_overtaken_on_a_store_without_locks_leaves_no_mix(overtaken_at, tmp_path, monkeypatch):
    """Just before the first writer's file lands, a correction arrives and a second writer stores all of it."""
    project = Project(tmp_path, days=1, windows=(), schedule={"store": f"memory://{tmp_path.name}"})
    graph = Graph(ua.Study.load(project.study))
    store, write = Store(graph.study), Store.write

    def write_everything():
        rows.publish_rows(graph, store, day(1))
        for asset in list(graph.assets[DAY])[1:]:
            publishing.publish(graph, store, [Node(DAY, asset, day(1))])

    def overtaken(self, name, fill, **how):
        def fill_and_wait(draft):
            fill(draft)
            monkeypatch.setattr(Store, "write", write)
            project.deliver(1, doubled)
            write_everything()

        write(self, name, fill_and_wait if name.startswith(overtaken_at) else fill, **how)

    monkeypatch.setattr(Store, "write", overtaken)
    write_everything()
    assert Store.write is write and project.due() == {}
    fsspec.filesystem("memory").get(f"/{tmp_path.name}", str(tmp_path / "results"), recursive=True)
    expected = ua.evaluate(project.study, start=day(1), end=day(1))
    for table in ("metrics", "comparisons", "curves"):
        pd.testing.assert_frame_equal(project.stored(table, 1), getattr(expected, table), rtol=1e-9)


def test_a_failed_history_run_exits_with_one(done, monkeypatch, capsys):
    (done.store / "history/all.parquet").unlink()
    monkeypatch.setattr("uplift_assets.pipeline.history.history_table", lambda *_: 1 / 0)
    assert main(["backfill", str(done.study)]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_failed_day_is_not_counted_as_materialized(done, monkeypatch, capsys):
    (done.store / f"report/{day(1)}.html").unlink()
    monkeypatch.setattr("uplift_assets.pipeline.steps.report_html", lambda _: 1 / 0)
    assert main(["backfill", str(done.study)]) == 1
    assert "Materialized 0 partitions; 2 already up to date; 1 not finished." in capsys.readouterr().out


@pytest.mark.parametrize(("number", "words"), [(errno.ENOSPC, "disk is full"), (errno.EROFS, "disk is read-only")])
def test_a_disk_that_cannot_be_written_is_named(number, words, done, monkeypatch, capsys):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    before = done.written()
    done.deliver(3, doubled)
    monkeypatch.setattr(pq, "ParquetWriter", refuse)
    assert main(["backfill", str(done.study)]) == 1
    said = capsys.readouterr().err
    assert words in said and str(done.store) in said and "Traceback" not in said
    assert not done.changed_since(before) and not done.plan().faults


@pytest.mark.parametrize("days", [3, 9], ids=["in one process", "in workers"])
def test_ctrl_c_stops_the_whole_backfill(days, tmp_path):
    project = Project(tmp_path, days=days)
    default = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    process = subprocess.Popen(command_line("backfill", project.study), stderr=subprocess.PIPE, preexec_fn=default)
    wait_for(lambda: (project.store / "trial_rows").exists(), "the first rows", every=0.02)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 130 and "Traceback" not in said
    assert not (project.store / f"trial_rows/{day(days)}.parquet").exists()
    with project.instance() as instance:
        assert all(run.is_finished for run in instance.get_runs())


def test_ids_stay_in_the_influence_table_and_the_rows(backfilled, done):
    places = {name.split("/")[-2] for name in files_that_hold(backfilled.store, "@example.com")}
    assert places == {"trial_rows", "client_totals", "ranked_totals", "influence"}
    assert files_that_hold(backfilled.folder / ".dagster", "@example.com") == []
    done.change(data={"unit": "client_id"})  # which repeats, so the fault has an id for its example
    assert main(["backfill", str(done.study), f"--to={day(1)}"]) == 2
    assert (
        files_that_hold(done.folder / ".dagster", "@example.com") == files_that_hold(done.store / ".state", "@") == []
    )


@pytest.mark.parametrize(
    "data",
    [
        {"path": None, "query": "attach 'host=db password=s3cr3t-word' as db (type sqlite); from db.trial"},
        {"path": None, "query": "select ${MADE_UP_SECRET} from 'trial/part-1.parquet'"},
        {"path": "memory://etl:s3cr3t-word@bucket/absent.parquet"},
        {"path": "memory://bucket/absent.parquet?X-Amz-Signature=${MADE_UP_SECRET}"},
    ],
    ids=["connection string", "variable", "login", "signature"],
)
def test_a_secret_reaches_no_message_log_or_file(data, tmp_path, monkeypatch):
    monkeypatch.setenv("MADE_UP_SECRET", "s3cr3t_word")
    project = Project(tmp_path / "project", days=1, data=data)
    said = [run_command(command, project.study, cwd=tmp_path) for command in ("evaluate", "backfill")]
    assert [done.returncode for done in said] == [2, 2]
    assert not any("s3cr3t" in done.stdout + done.stderr for done in said)
    with dg.instance_for_test() as instance:
        job = build_definitions(project.study).resolve_job_def("rides_evaluate")
        result = job.execute_in_process(instance=instance, partition_key=str(day(1)), raise_on_error=False)
        assert "s3cr3t" not in repr(instance.all_logs(result.run_id))
    assert "s3cr3t" not in repr(ua.Study.load(project.study))
    assert set(files_that_hold(tmp_path, "s3cr3t")) <= {"project/rides.toml"}
