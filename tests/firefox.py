"""Debian's Firefox, which Playwright cannot drive, through WebDriver BiDi."""

import base64
import json
import shutil
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.helpers import free_port, is_listening, wait_for
from tests.servers import running

# Whatever it would fetch by itself goes to a port of ours on which nothing listens.
SETTINGS = {"network.proxy.type": 1, "network.proxy.failover_direct": False, "network.proxy.allow_bypass": False}
SETTINGS |= {f"network.proxy.{kind}": "127.0.0.1" for kind in ("http", "ssl")}


class FirefoxPage:
    """With the names of Playwright's methods."""

    def __init__(self, socket):
        self._socket, self._context = socket, {}
        self._ask("session.new", capabilities={})
        self._context = {"context": self._ask("browsingContext.create", type="tab")["context"]}

    def _ask(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": self._context | parameters}))
        answer = json.loads(self._socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def set_viewport_size(self, size):
        self._ask("browsingContext.setViewport", viewport=size)

    def goto(self, url):
        self._ask("browsingContext.navigate", url=url, wait="complete")

    def evaluate(self, function):
        asked = {"expression": f"JSON.stringify(({function})())", "target": self._context, "awaitPromise": False}
        return json.loads(self._ask("script.evaluate", **asked)["result"]["value"])

    def pdf(self, format):
        size = {"A4": {"width": 21.0, "height": 29.7}}[format]
        return base64.b64decode(self._ask("browsingContext.print", page=size, shrinkToFit=False)["data"])


@contextmanager
def firefox_page(folder):
    program, port = shutil.which("firefox-esr") or shutil.which("firefox"), free_port()
    if not program:
        pytest.skip("no Firefox on PATH")
    settings = SETTINGS | {f"network.proxy.{kind}_port": free_port() for kind in ("http", "ssl")}
    (folder / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in settings.items()))
    command = [program, "--headless", "--no-remote", "--profile", folder, f"--remote-debugging-port={port}"]
    with running(command, folder / "firefox.log"):
        wait_for(lambda: is_listening(port), "Firefox")
        with connect(f"ws://127.0.0.1:{port}/session", max_size=None, proxy=None) as socket:
            yield FirefoxPage(socket)
