"""Links to stored reports. A browser will not follow one from the UI to a file, so `ui` also serves them."""

import re
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from uplift_assets.pipeline.fingerprints import digest
from uplift_assets.pipeline.store import Entry, Store, folder_name
from uplift_assets.study import Study

UI_VARIABLE = "UPLIFT_UI_SERVES_REPORTS"
_SERVED = re.compile(r"/((?:last_\d+d/)?report/(?:(?:[\d-]{10}|all)\.(?P<html>html)|plotly-\w+\.js))")


def _port(store: Store) -> int:
    """Its own for each store, and the same for the backfill that records a link and the `ui` that serves it."""
    return 20_000 + int(digest(store.root.url), 16) % 10_000


def report_link(study: Study, store: Store, entry: Entry, *, is_served: bool) -> str | None:
    if study.schedule.report_url:
        return f"{study.schedule.report_url.rstrip('/')}/{quote(folder_name(study))}/{entry.name}"
    return f"http://127.0.0.1:{_port(store)}/{entry.name}" if is_served else None


def serve_reports(store: Store) -> ThreadingHTTPServer:
    """On this machine only, and nothing but the reports: the store also holds clients' rows."""

    class Reports(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            is_ours = self.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
            found = _SERVED.fullmatch(self.path)
            if not (is_ours and found and (content := store.read_bytes(found[1]))):
                self.send_error(
                    HTTPStatus.NOT_FOUND, explain="There is no such report. schedule.keep_reports deletes old ones"
                )
                return
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"text/{'html' if found['html'] else 'javascript'}; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", _port(store)), Reports)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
