"""Plays another engine for the Go tests of this package.

    peer.py read WAREHOUSE REQUESTS   prints the rows that each request finds, as JSON
    peer.py write WAREHOUSE           makes the tables that are adopted
"""

import base64
import datetime as dt
import decimal
import json
import sys

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import IdentityTransform


def spell(value: object) -> str:
    """Spells a cell as arrow-go does."""
    match value:
        case None:
            return "-"
        case bool():
            return str(value).lower()
        case bytes():
            return base64.b64encode(value).decode()
        case decimal.Decimal():
            return format(value.normalize(), "f")
        case float():
            return format(value, "g")
        case dt.datetime():
            return value.replace(tzinfo=None).isoformat() + ("Z" if value.tzinfo else "")
        case _:
            return str(value)


def read(catalog: SqlCatalog, table: str, columns: list[str], snapshot: int = 0, where: str = "true", branch: str = "") -> list[str]:
    scan = catalog.load_table(("shop", table)).scan(where, snapshot_id=snapshot or None)
    cells = (scan.use_ref(branch) if branch else scan).to_arrow()
    return ["|".join(spell(row[name]) for name in columns) for row in cells.to_pylist()]


def write(catalog: SqlCatalog) -> None:
    catalog.create_namespace_if_not_exists("shop")
    rows = pa.table(
        {
            "extra": pa.array([[1], [], None]),
            "ID": pa.array([1, 2, 3], pa.int64()),
            "tag": pa.array(["a", None, "c"], pa.large_string()),
            "price": pa.array([decimal.Decimal("1.500"), None, decimal.Decimal("-0.010")], pa.decimal128(20, 3)),
            "at": pa.array([dt.datetime(2024, 2, 29, 1, 2, 3, tzinfo=dt.UTC), None, None], pa.timestamp("us", "UTC")),
        }
    )
    for name in "v1", "v2", "partitioned", "empty":
        table = catalog.create_table(("shop", name), rows.schema, properties={"format-version": "1" if name == "v1" else "2"})
        if name == "partitioned":
            table.update_spec().add_identity("tag").commit()
        if name == "v2":
            table.update_sort_order().asc("ID", IdentityTransform()).commit()
        if name != "empty":
            table.append(rows.slice(0, 2))
            table.append(rows.slice(2))


def main() -> None:
    action, warehouse = sys.argv[1:3]
    with SqlCatalog("weir", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=f"file://{warehouse}") as catalog:
        if action == "write":
            write(catalog)
        else:
            print(json.dumps([read(catalog, **request) for request in json.loads(sys.argv[3])]))


if __name__ == "__main__":
    main()
