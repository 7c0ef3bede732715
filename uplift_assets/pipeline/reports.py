"""Stored reports share one copy of plotly. The latest has its own, so that it can be mailed."""

import hashlib
import re

from uplift_assets.pipeline.store import Entry, Store

_OWN_COPY = re.compile(r'<script id="plotly">(?s:(.*?))</script>')
_SHARED_COPY = re.compile(r'<script id="plotly" src="[./]*(report/plotly-\w+\.js)"></script>')
SIZE_OF_PLOTLY = 3_000_000  # at least, and more than any page without it


def sharing_plotly(store: Store, entry: Entry, page: str) -> str:
    if not (found := _OWN_COPY.search(page)):
        return page
    library = found[1].encode()
    file = f"plotly-{hashlib.sha256(library).hexdigest()[:12]}.js"
    if store.size(f"report/{file}") != len(library):
        store.write(f"report/{file}", lambda draft: draft.write_bytes(library))
    link = f'<script id="plotly" src="{"../" * entry.name.count("/")}report/{file}"></script>'
    return page[: found.start()] + link + page[found.end() :]


def with_own_plotly(store: Store, page: str) -> str:
    if not ((found := _SHARED_COPY.search(page)) and (library := store.read_bytes(found[1]))):
        return page
    return f'{page[: found.start()]}<script id="plotly">{library.decode()}</script>{page[found.end() :]}'
