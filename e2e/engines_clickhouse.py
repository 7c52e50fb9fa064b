"""Answers the requests of engines_protocol.py with ClickHouse, which chdb embeds."""

import functools
import pathlib

from chdb.session import Session  # type: ignore[import-not-found]
from engines_protocol import Request, Result, is_rest, select, serve


def source(session: Session, request: Request) -> str:
    if not is_rest(request):
        folder = pathlib.Path(request["catalog"]).parent / request["namespace"] / request["table"]
        return f"icebergLocal('{folder}')"
    session.query("SET allow_database_iceberg = 1")
    session.query("DROP DATABASE IF EXISTS weir")
    session.query(
        f"CREATE DATABASE weir ENGINE = DataLakeCatalog('{request['catalog']}') "
        "SETTINGS catalog_type = 'rest', warehouse = 'weir', vended_credentials = 0"
    )
    return f"weir.`{request['namespace']}.{request['table']}`"


def answer(session: Session, request: Request) -> Result:
    query = select(request, source(session, request))
    cells = session.query(f"{query} SETTINGS output_format_arrow_string_as_string = 0", "ArrowTable")
    columns = []
    for name in cells.column_names:
        text = name not in (request["binary"] or [])
        columns.append([c.decode() if text and isinstance(c, bytes) else c for c in cells[name].to_pylist()])
    return cells.column_names, zip(*columns, strict=True)


if __name__ == "__main__":
    with Session() as opened:
        serve(functools.partial(answer, opened))
