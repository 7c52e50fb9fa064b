"""Prints a namespace's tables as pyiceberg reads them, in any catalog and store.

Usage: storage_reader.py PROPERTIES NAMESPACE [--refuse-writes] [--only=TABLE]

PROPERTIES is the catalog's, in JSON. The output maps each table to its sorted rows.
"""

import json
import sys

from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import ForbiddenError


def read(catalog: Catalog, name: tuple[str, ...]) -> list[str]:
    cells = catalog.load_table(name).scan().to_arrow()
    own = [cells[column].to_pylist() for column in cells.column_names if not column.startswith("_weir_")]
    return sorted(
        " ".join("NULL" if cell is None else str(cell) for cell in row) for row in zip(*own, strict=True)
    )


def require_read_only(catalog: Catalog, name: tuple[str, ...]) -> None:
    assert name[:1] in catalog.list_namespaces()
    assert catalog.namespace_exists(name[:1]) and not catalog.namespace_exists("absent")
    assert catalog.table_exists(name) and not catalog.table_exists((name[0], "absent"))
    try:
        catalog.load_table(name).transaction().set_properties(owner="reader").commit_transaction()
    except (ForbiddenError, NotImplementedError):
        return
    raise AssertionError("the catalog took a write")


def main() -> None:
    catalog = load_catalog("weir", **json.loads(sys.argv[1]))
    names = catalog.list_tables((sys.argv[2],))
    if "--refuse-writes" in sys.argv:
        require_read_only(catalog, names[0])
    only = [option.removeprefix("--only=") for option in sys.argv if option.startswith("--only=")]
    print(json.dumps({name[-1]: read(catalog, name) for name in names if not only or name[-1] in only}))


if __name__ == "__main__":
    main()
