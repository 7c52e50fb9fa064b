"""Reads a Weir lake with pyiceberg, for the Go tests beside this file.

Each line of input is a JSON request, and gets one line of JSON back. The process stays alive
because importing pyiceberg costs more than most reads.
"""

import datetime as dt
import decimal
import json
import pathlib
import sys
from typing import TypedDict

from pyiceberg.catalog.sql import SqlCatalog


class Request(TypedDict):
    """Without a table, it asks for the names of the namespace's tables."""

    warehouse: str
    namespace: str
    table: str


class Reply(TypedDict, total=False):
    tables: list[str]
    columns: list[str]
    types: list[str]
    rows: list[list[str | None]]
    snapshot: int
    error: str


def spell(value: object) -> str | None:
    """Returns text that loses nothing of a cell."""
    match value:
        case None:
            return None
        case bool():
            return str(int(value))
        case bytes():
            return value.hex().upper()
        case decimal.Decimal():
            return format(value, "f")
        case dt.datetime() if value.tzinfo:
            return str(value.astimezone(dt.UTC).replace(tzinfo=None))
        case _:
            return str(value)


def answer(request: Request) -> Reply:
    path = pathlib.Path(request["warehouse"], "catalog.db")
    if not path.exists():
        return {"error": "there is no catalog"}
    with SqlCatalog("weir", uri=f"sqlite:///{path}", init_catalog_tables="false") as catalog:
        if not request["table"]:
            return {"tables": [name[-1] for name in catalog.list_tables((request["namespace"],))]}
        table = catalog.load_table((request["namespace"], request["table"]))
    cells = table.scan().to_arrow()
    return {
        "columns": cells.column_names,
        "types": [str(field.field_type).replace(" ", "") for field in table.schema().fields],
        "rows": [list(map(spell, row)) for row in zip(*(c.to_pylist() for c in cells.columns), strict=True)],
        "snapshot": table.metadata.current_snapshot_id or 0,
    }


def main() -> None:
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Exception as error:  # The test decides whether to wait or to fail.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
