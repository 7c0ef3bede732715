"""The clients that a forecast model saw in training."""

from dataclasses import replace
from typing import NamedTuple

from uplift_assets.errors import InputError, refuse
from uplift_assets.inputs.fields import key_fields
from uplift_assets.inputs.tables import Source, read_parts, read_table, source_files
from uplift_assets.study import Study
from uplift_assets.study.labels import MISSING, tidy_label
from uplift_assets.warehouse.database import Warehouse, literal


class KnownClients(NamedTuple):
    view: str
    files: list[str]


def known_clients(warehouse: Warehouse, study: Study) -> KnownClients:
    """The client column of a table, or the only column of a list, whose first line may be a name or an id."""
    source, client = Source("data.known_clients", [study.data.known_clients or ""]), key_fields(study)["client"]
    header = next(read_parts(warehouse, study, source, source_files(study, source), [client])).header
    first, *others = [name for name in header if name.strip()] or [""]
    table = read_table(warehouse, study, source, [client if others else replace(client, source=first)])
    refuse(table.faults)
    is_rounded = f'client is null and not list_contains({literal(list(MISSING))}, lower(trim("cell:client")))'
    for example in table.examples("client", is_rounded):
        raise InputError(f"{example.file}: the id in row {example.row:,} has lost its last digits. Export ids as text.")
    select = f"select client from {table.view} where client is not null"
    view = warehouse.new_name("known_clients")
    warehouse.define(view, select if others else f"{select} union all select {literal(tidy_label(first))}")
    return KnownClients(view, table.files)
