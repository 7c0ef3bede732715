"""The clients that were erased, so that input which still holds them does not bring them back."""

import hashlib
import json

from uplift_assets.pipeline.store import Store
from uplift_assets.warehouse.database import literal

_FOLDER = "erased"


def _digest(client: str) -> str:
    return hashlib.sha256(client.encode()).hexdigest()


def record_erased(store: Store, clients: list[str]) -> None:
    """Each call has a file of its own, so that two at once lose nothing."""
    text = json.dumps(sorted(map(_digest, clients)))
    store.write(f"{_FOLDER}/{_digest(text)[:16]}.json", lambda draft: draft.write_text(text), durable=True)


def is_not_erased(store: Store, column: str | None) -> str:
    """A condition in SQL."""
    digests = [
        each for name in store.listing(_FOLDER) for each in json.loads(store.read_bytes(f"{_FOLDER}/{name}") or "[]")
    ]
    return f"sha256({column}) not in (select unnest({literal(digests)}))" if digests and column else "true"
