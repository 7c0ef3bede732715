"""Which files count as input."""

import gzip
import os
from datetime import date
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import uplift_assets as ua
from tests.helpers import one_arm_rows, one_arm_study, refusal
from tests.test_misreads import Y, in_an_empty_folder, read, refused, two_rows, write  # noqa: F401
from uplift_assets.inputs.copies import refuse_copies
from uplift_assets.inputs.files import File, list_files

ROWS = "arm,y,tau\noff,1,1\non,2,1\n"


def listed(path, **sections):
    files = list_files(ua.Study.load(one_arm_study({"path": path}, **sections)), [path])
    return [file.url if file.is_remote else Path(os.path.relpath(file.url)).as_posix() for file in files]


@pytest.mark.parametrize("path", [".", "**/*", "**/*.csv", "*/*.csv"])
def test_only_data_is_listed(path):
    strays = ["README.txt", "t/ehthumbs.db", "t/Plan.PDF", "t/~$rows.csv", "t/score.py", "dagster.yaml"]
    folders = ["__MACOSX", "t/_temporary/0", ".dagster", "results", "results/study/metrics"]
    for name in ["t/rows.csv", *strays, *(f"{folder}/rows.csv" for folder in folders)]:
        write(name, ROWS)
    assert listed(path) == ["t/rows.csv"]


def test_what_a_path_names_is_not_hidden():
    for name in ("a/_exports/rows.csv", "results/study/rows.csv", "_rows.csv"):
        write(name, ROWS)
    assert listed("*/_exports/*.csv") == ["a/_exports/rows.csv"]
    assert listed("results/study") == ["results/study/rows.csv"]
    assert listed("_rows.csv") == ["_rows.csv"]
    assert listed("results", schedule={"store": "results"}) == []


@pytest.mark.parametrize("name", ["rows.csv.zip", "part-00000", "rows.json"])
def test_an_unknown_file_may_hold_rows(name):
    write("t/a.csv", ROWS)
    write(f"t/{name}", "?")
    assert f"{name}: the name does not say" in refused("t")


def test_a_delta_table_is_not_read_as_a_folder():
    write("t/_delta_log/0.json", "{}")
    two_rows().to_parquet("t/part-0.parquet")
    assert "Delta table" in refused("t")


@pytest.mark.parametrize("out", ["out", "reports/may", "."])
def test_our_own_output_is_not_input(out):
    os.mkdir("t")
    one_arm_rows(100).to_csv("t/metrics.csv")  # a user's file may have one of our names
    ua.evaluate(one_arm_study({"path": "."})).write(out)
    assert listed(".") == listed("**/*.csv") == ["t/metrics.csv"]


def test_the_same_file_twice():
    write("t/d=2026-05-01/a.csv", ROWS)
    write("t/d=2026-05-02/a.csv", ROWS)  # the folder makes these other rows
    write("t/d=2026-05-02/b.csv", ROWS.replace("2", "3"))
    for empty in ("c", "d"):
        write(f"t/d=2026-05-02/{empty}.csv", "arm,y,tau\n")
    assert read(Y, "t", date="d") == [1, 1, 1, 2, 2, 3]
    write("t/d=2026-05-02/b - Copy.csv", ROWS.replace("2", "3"))
    assert "b.csv' are the same file" in refused("t", date="d")


def test_a_dated_file_in_two_days_folders_is_a_copy():
    for day in ("01", "02"):
        os.makedirs(f"t/d=2026-05-{day}")
        two_rows(d=date(2026, 5, 1)).to_parquet(f"t/d=2026-05-{day}/rows.parquet")
    assert "are the same file" in refused("t", date="d")


def test_a_file_beside_its_packed_self():
    write("t/a.csv", ROWS)
    Path("t/a.csv.gz").write_bytes(gzip.compress(ROWS.encode()))
    assert "one table saved in two ways" in refused("t")


def test_files_of_different_sizes_are_not_opened(monkeypatch):
    write("a.csv", ROWS)
    write("b.csv", ROWS + ROWS)
    monkeypatch.setattr(type(fsspec.filesystem("file")), "_open", None)
    refuse_copies([File.at("a.csv"), File.at("b.csv")])


def test_hive_folders_on_windows():
    file = File(fsspec.filesystem("file"), r"C:\trial\day=2026-05-01\city=New%20York\rows.csv")
    assert (file.partitions, file.format) == ({"day": "2026-05-01", "city": "New York"}, "delimited")


class Server(MemoryFileSystem):
    """As sftp and S3 do, it needs a login, leaves the host out of its names and keeps its listings."""

    protocol = "server"

    def __init__(self, host, password=None):
        super().__init__()
        self.password = password

    @staticmethod
    def _get_kwargs_from_urls(path):
        options = fsspec.utils.infer_storage_options(path)
        return {key: options[key] for key in ("host", "password") if key in options}

    @classmethod
    def _strip_protocol(cls, path):
        return fsspec.utils.infer_storage_options(path)["path"].rstrip("/")

    def info(self, path, **options):
        if self.password != "opensesame":
            raise PermissionError(f"login failed for {path}")
        return super().info(path, **options)

    def find(self, path, **options):
        return self.dircache.setdefault(path, super().find(path, **options))

    def invalidate_cache(self, path=None):
        self.dircache.clear()


fsspec.register_implementation("server", Server, clobber=True)


def test_a_server_is_listed_afresh_and_its_files_can_be_read_by_name():
    path, memory = "server://etl:opensesame@host/listing", fsspec.filesystem("memory")
    memory.pipe({"/listing/a.csv": ROWS.encode(), "/listing/_temporary/a.csv": b""})
    assert listed(path) == ["server://host/listing/a.csv"]
    memory.pipe("/listing/b.parquet", two_rows(y=[7, 8]).to_parquet())
    assert listed(path) == ["server://host/listing/a.csv", "server://host/listing/b.parquet"]
    assert read(Y, "server://host/listing/b.parquet", path=path) == [7, 8]


@pytest.mark.parametrize("path", ["t", "t/*.csv", "t/a.csv"])
def test_a_server_that_refuses_is_named_without_the_password(path):
    message = refusal(one_arm_study({"path": f"server://etl:wrongword@host/{path}"}))
    assert f"host/{path}: cannot be listed (login failed" in message and "wrongword" not in message


@pytest.mark.parametrize("path", ["t", "t/*/*.csv", "t/**/*.csv"])
def test_a_folder_that_may_not_be_read_is_not_passed_over(path, monkeypatch):
    write("t/a/rows.csv", ROWS)
    write("t/b/rows.csv", ROWS + "on,3,1\n")

    def scandir(folder=".", real=os.scandir):  # permissions would not stop root
        if not isinstance(folder, int) and Path(folder).name == "b":
            raise PermissionError(13, "Permission denied", str(folder))
        return real(folder)

    monkeypatch.setattr(os, "scandir", scandir)
    assert "cannot be listed ([Errno 13] Permission denied" in refused(path)


@pytest.mark.parametrize("name", ["b.csv", "b.parquet", "b.xlsx", "b.jsonl"])
def test_a_file_that_cannot_be_opened_is_named(name):
    os.mkdir("t")
    os.symlink("unmounted", f"t/{name}")
    assert f"{name}: cannot be read" in refused("t")


def test_a_second_servers_file_is_not_taken_from_the_first():
    fsspec.filesystem("memory").pipe("/two/a.parquet", two_rows(y=[7, 8]).to_parquet())
    fsspec.filesystem("memory").pipe("/two/b.parquet", two_rows(y=[5, 6]).to_parquet())
    paths = [f"server://etl:opensesame@{host}/two/{name}.parquet" for host, name in (("east", "a"), ("west", "b"))]
    assert "several servers" in refusal(one_arm_study({"path": paths}))
