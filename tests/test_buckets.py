"""Input and a store on S3, as a local mock, and on a web server."""

import logging
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import dagster as dg
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import free_port
from tests.pipelines import Project, day, doubled


@pytest.fixture
def bucket(monkeypatch):
    """Another client than ours, so that no cache of ours hears of its writes."""
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "EC2_METADATA_DISABLED": "true",
        "DEFAULT_REGION": "us-east-1",
    }
    for name, value in (settings | {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "made-up"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    S3FileSystem.clear_instance_cache()
    server.start()
    (theirs := S3FileSystem(skip_instance_cache=True)).mkdir("trials")
    yield theirs
    server.stop()


def test_on_s3_new_and_corrected_files_are_seen_and_an_idle_tick_asks_no_more_as_days_pass(bucket, tmp_path, caplog):
    def upload(number):
        rows = pd.read_parquet(project.file(number))
        name, content = ("csv", rows.to_csv(index=False).encode()) if number == 2 else ("parquet", rows.to_parquet())
        bucket.pipe_file(f"trials/in/day={day(number)}/rows.{name}", content)

    def requests_of_an_idle_tick():
        caplog.clear()
        with caplog.at_level(logging.INFO, "werkzeug"):
            assert project.tick(instance).skip_message == "Up to date."
        return sum(record.name == "werkzeug" for record in caplog.records)

    project = Project(
        tmp_path, days=3, windows=(), data={"path": "s3://trials/in"}, schedule={"store": "s3://trials/out"}
    )
    with dg.instance_for_test() as instance:
        upload(1)
        project.settle(instance)
        with_one_day = requests_of_an_idle_tick()
        project.deliver(1, doubled)
        for number in (1, 2, 3):
            upload(number)
        assert set(project.due()) == {1, 2, 3}
        project.settle(instance)
        assert 10 < requests_of_an_idle_tick() <= with_one_day < 60
    stored = pd.read_parquet(f"s3://trials/out/rides/metrics/{day(1)}.parquet")
    pd.testing.assert_frame_equal(stored, ua.evaluate(project.study, start=day(1), end=day(1)).metrics, rtol=1e-8)


def test_a_corrected_file_on_a_web_server_is_seen_and_no_store_can_be_there(done, monkeypatch):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=done.folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        for number in (1, 2, 3):
            done.rows(number).to_csv(done.folder / f"{number}.csv", index=False)
        done.change(data={"path": [f"{site}/{number}.csv" for number in (1, 2, 3)]})
        assert done.due() == {}
        text = (done.folder / "3.csv").read_text()
        (done.folder / "3.csv").write_text(text.replace("@example.com", "@example.org"))  # of the same size
        os.utime(done.folder / "3.csv", (1e9, 1e9))
        assert set(done.due()) == {3}
        done.change(schedule={"store": site})
        with pytest.raises(ua.InputError, match="cannot be written"):
            done.due()
        server.shutdown()
