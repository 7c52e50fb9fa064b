"""Answers the requests of engines_protocol.py with pyiceberg."""

from engines_protocol import Request, Result, is_rest, serve
from pyiceberg.catalog import load_catalog


def answer(request: Request) -> Result:
    uri = request["catalog"] if is_rest(request) else f"sqlite:///{request['catalog']}"
    table = load_catalog("weir", uri=uri).load_table((request["namespace"], request["table"]))
    scan = table.scan(row_filter=request["filter"] or "true")
    if request["count"]:
        return ["count"], [[scan.count()]]
    cells = scan.to_arrow()
    return cells.column_names, zip(*(column.to_pylist() for column in cells.columns), strict=True)


if __name__ == "__main__":
    serve(answer)
