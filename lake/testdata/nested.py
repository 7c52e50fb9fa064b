"""Prints the rows of tables with nested columns as JSON, each spelled as the Go tests' model does.

nested.py WAREHOUSE TABLE...
"""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog


def spell(cell: pa.Scalar) -> str:
    """Spells a plain value as the integer that it was made from."""
    if not cell.is_valid:
        return "-"
    match cell:
        case pa.StructScalar():
            return "{" + " ".join(f"{name}={spell(value)}" for name, value in cell.items()) + "}"
        case pa.MapScalar():
            return "[" + " ".join(spell(entry) for entry in cell.values) + "]"
        case pa.ListScalar():
            return "[" + " ".join(f"{{element={spell(element)}}}" for element in cell.values) + "]"
        case pa.Date32Scalar() | pa.TimestampScalar():
            return str(cell.value)
        case pa.Decimal128Scalar():
            return str(int(cell.as_py().scaleb(cell.type.scale)))
        case _:
            return str(int(cell.as_py()))


def lines(cells: pa.Table) -> list[str]:
    own = [name for name in cells.column_names if name.startswith("_")]
    return [spell(row) for row in cells.drop_columns(own).to_struct_array()]


def read(catalog: SqlCatalog, table: str) -> dict[str, list[str]]:
    """Returns the rows of a scan, and those of the data files as they are stored."""
    scan = catalog.load_table(("shop", table)).scan()
    paths = [task.file.file_path.removeprefix("file://") for task in scan.plan_files()]
    return {"scanned": lines(scan.to_arrow()), "stored": [line for path in paths for line in lines(pq.ParquetFile(path).read())]}


def main() -> None:
    warehouse, *tables = sys.argv[1:]
    with SqlCatalog("weir", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=f"file://{warehouse}") as catalog:
        print(json.dumps({table: read(catalog, table) for table in tables}))


if __name__ == "__main__":
    main()
