"""Reads a Weir lake with pyiceberg, for the Go tests beside this file.

Each line of input is a JSON request, and gets one line of JSON back. The process stays alive
because importing pyiceberg costs more than most reads.
"""

import base64
import datetime as dt
import decimal
import functools
import gc
import json
import pathlib
import signal
import sys
from typing import TypedDict

import pyarrow.parquet as pq  # type: ignore[import-untyped]
from pyiceberg.avro.file import AvroFile
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table.snapshots import ancestors_of
from pyiceberg.typedef import Record

PATIENCE_SECONDS = 90


class Request(TypedDict):
    """Without a table, it asks for the namespace's tables, or the files that hold `find`.

    With `total`, it asks only for that column's count and sum.
    """

    warehouse: str
    namespace: str
    table: str
    snapshot: int
    find: str
    total: str
    skip_rows: bool


class Reply(TypedDict, total=False):
    tables: list[str]
    columns: list[str]
    types: list[str]
    ids: list[int]
    rows: list[list[str | None]]
    snapshot: int
    history: list[int]
    shown: list[int]
    files: list[str]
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


def holds(path: pathlib.Path, text: str) -> bool:
    """Sees through the compression of Parquet and Avro, and through Base64."""
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        content += repr(pq.read_table(path).to_pylist()).encode()
    elif content.startswith(b"Obj\x01"):
        with AvroFile[Record](PyArrowFileIO().new_input(str(path))) as records:
            content += repr(list(records)).encode()
    wanted = text.encode()
    encodings = [base64.b64encode(wanted[skip:])[:-4] for skip in range(3)]
    return any(form in content for form in [wanted, wanted.hex().encode(), *encodings])


@functools.lru_cache(maxsize=16)
def open_catalog(path: pathlib.Path) -> SqlCatalog:
    return SqlCatalog("weir", uri=f"sqlite:///{path}", init_catalog_tables="false")


def answer(request: Request) -> Reply:
    if request["find"]:
        files = pathlib.Path(request["warehouse"]).rglob("*")
        return {"files": [str(file) for file in files if file.is_file() and holds(file, request["find"])]}
    path = pathlib.Path(request["warehouse"], "catalog.db")
    if not path.exists():
        return {"error": "there is no catalog"}
    catalog = open_catalog(path)
    if not request["table"]:
        return {"tables": [name[-1] for name in catalog.list_tables((request["namespace"],))]}
    table = catalog.load_table((request["namespace"], request["table"]))
    if request["skip_rows"]:
        return {"snapshot": table.metadata.current_snapshot_id or 0}
    if column := request["total"]:
        values = table.scan(selected_fields=(column,)).to_arrow()[column].to_pylist()
        return {"rows": [[str(len(values)), str(sum(values))]]}
    cells = table.scan(snapshot_id=request["snapshot"] or None).to_arrow()
    return {
        "columns": cells.column_names,
        "types": [str(field.field_type).replace(" ", "") for field in table.schema().fields],
        "ids": [field.field_id for field in table.schema().fields],
        "rows": [list(map(spell, row)) for row in zip(*(c.to_pylist() for c in cells.columns), strict=True)],
        "snapshot": table.metadata.current_snapshot_id or 0,
        "shown": [entry.snapshot_id for entry in table.history()],
        "history": [s.snapshot_id for s in ancestors_of(table.current_snapshot(), table.metadata)][::-1],
    }


def give_up(*_: object) -> None:
    raise TimeoutError(f"the read took over {PATIENCE_SECONDS} s")


def main() -> None:
    signal.signal(signal.SIGALRM, give_up)
    gc.freeze()  # Otherwise each collection walks all that was imported.
    for line in sys.stdin:
        try:
            signal.alarm(PATIENCE_SECONDS)
            reply = answer(json.loads(line))
        except Exception as error:  # The test decides whether to wait or to fail.
            reply = {"error": f"{type(error).__name__}: {error}"}
        signal.alarm(0)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
