import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.pipelines import Project
from tests.servers import postgres_server
from uplift_assets.simulate import simulate_trial

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    for name in ("DAGSTER_HOME", "UPLIFT_STUDIES", "UPLIFT_THREADS", "UPLIFT_MEMORY", "UPLIFT_CELERY_BROKER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def real():
    """The folder of real trials, which are not ours to ship."""
    folder = os.environ.get("UPLIFT_REAL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("UPLIFT_REAL_DATA does not name a folder of real trials")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def trial():
    return simulate_trial(6000, arms=3, seed=1)


@pytest.fixture
def page():
    """A browser page that records errors, and refuses every address but this machine's."""
    chromium = os.environ.get("UPLIFT_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("no Chromium on PATH or in UPLIFT_CHROMIUM")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("dialog", lambda dialog: (page.problems.append("a dialog opened"), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        page.route(
            lambda url: not url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")),
            lambda route: (page.problems.append(f"asked for {route.request.url}"), route.abort()),
        )
        yield page
        browser.close()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as uri:
        yield uri


@pytest.fixture(scope="session")
def backfilled(tmp_path_factory):
    """Three days with a two-day window. Tests that change it use `done`."""
    project = Project(tmp_path_factory.mktemp("backfilled"))
    project.backfill()
    return project


@pytest.fixture
def done(backfilled, tmp_path):
    project = Project(tmp_path)
    shutil.copytree(backfilled.store, project.store)
    return project
