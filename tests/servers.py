"""Servers for the tests. Each listens on 127.0.0.1."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.helpers import free_port, wait_for

PASSWORD = "made-up-pa55"


@contextmanager
def running(command, log, stop=signal.SIGTERM, **options):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # the session that was started above
        print(log.read_text()[-3000:])


@contextmanager
def postgres_server():
    """Gives the URI of its one database."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]  # Debian's is not on PATH
    if not any(found):
        pytest.skip("no PostgreSQL server")
    programs, port = Path(next(filter(None, found))).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        who = {"cwd": folder} | ({"user": "postgres"} if os.geteuid() == 0 else {})  # it will not run as root
        shutil.chown(folder, who.get("user", os.geteuid()))
        data, log = f"{folder}/data", Path(folder, "log")
        subprocess.run(
            [programs / "initdb", "-N", "-U", "etl", "-A", "trust", "-E", "utf8", data],
            check=True,
            capture_output=True,
            **who,
        )
        server = [programs / "postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with running(server, log, signal.SIGINT, **who):
            wait_for(lambda: "ready to accept" in log.read_text(), "PostgreSQL", seconds=60)
            yield f"postgresql://etl:{PASSWORD}@127.0.0.1:{port}/postgres"
