"""Follows the fate of a table's files with pyiceberg, in any catalog and store.

Usage: storage_files.py PROPERTIES TABLE [LOCATION...]

With locations, it prints those that exist. Without, it plants an orphan in each of the table's
folders, and prints them with the files of the current snapshot.
"""

import json
import sys
import uuid

from pyiceberg.catalog import load_catalog
from pyiceberg.table import Table


def plant_orphans(table: Table) -> list[str]:
    name = uuid.uuid4()  # SeaweedFS takes only such names as Iceberg's writers give.
    orphans = [f"{table.location()}/data/{name}.parquet", f"{table.location()}/metadata/{name}-m0.avro"]
    for location in orphans:
        with table.io.new_output(location).create(overwrite=True) as file:
            file.write(b"left by a crash")
    return orphans


def current_files(table: Table) -> list[str]:
    snapshot = table.current_snapshot()
    assert snapshot
    entries = [
        e for manifest in snapshot.manifests(table.io) for e in manifest.fetch_manifest_entry(table.io)
    ]
    return [snapshot.manifest_list, *(entry.data_file.file_path for entry in entries)]


def main() -> None:
    table = load_catalog("weir", **json.loads(sys.argv[1])).load_table(sys.argv[2])
    locations = sys.argv[3:] or plant_orphans(table) + current_files(table)
    print(json.dumps([location for location in locations if table.io.new_input(location).exists()]))


if __name__ == "__main__":
    main()
