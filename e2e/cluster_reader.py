"""Describes each snapshot of a lake in MinIO as pyiceberg finds it. The Go tests judge them.

Usage: cluster_reader.py ENDPOINT ATTIC PROPERTIES

Each line of input names the metadata files that tables have had since the line before, and gets one line
of JSON back. Files never change, so each is read once, and a snapshot costs little more than its new ones.
A row's digest is the start of the SHA-256 of its cells, and a table's is the sum of those of its rows.
"""

import functools
import hashlib
import http.client
import io
import json
import pathlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.fs  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.manifest import DataFileContent, ManifestEntry, ManifestFile
from pyiceberg.table import StaticTable
from pyiceberg.table.delete_file_index import DeleteFileIndex
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.table.snapshots import Snapshot

CACHED_FILES = 2048
ENDPOINT, ATTIC, PROPERTIES = sys.argv[1].removeprefix("http://"), pathlib.Path(sys.argv[2]), sys.argv[3]

Report = dict[str, Any]


def fetch(location: str) -> bytes:
    """Falls back on the attic, so that a reader that is late misses no snapshot."""
    path = location.removeprefix("s3://")
    store = http.client.HTTPConnection(ENDPOINT)
    try:
        store.request("GET", "/" + path)
        response = store.getresponse()
        if response.status == http.HTTPStatus.OK:
            return response.read()
    except http.client.IncompleteRead:
        pass  # It was deleted meanwhile.
    finally:
        store.close()
    return (ATTIC / path).read_bytes()


class FetchedFile(PyArrowFile):
    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(fetch(self.location))


class Fetcher(PyArrowFileIO):
    def new_input(self, location: str) -> FetchedFile:
        return FetchedFile(location, location, pyarrow.fs.LocalFileSystem())


FILES = Fetcher()


def parquet(location: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(fetch(location))).read(use_threads=False)


def digests(rows: pa.Table) -> list[int]:
    own = [rows[name].to_pylist() for name in rows.column_names if not name.startswith("_weir_")]
    lines = (" ".join(map(str, row)).encode() for row in zip(*own, strict=True))
    return [int.from_bytes(hashlib.sha256(line).digest()[:8]) for line in lines]


@functools.lru_cache(CACHED_FILES)
def entries_of(manifest: ManifestFile) -> list[ManifestEntry]:
    return manifest.fetch_manifest_entry(FILES)


@functools.lru_cache(CACHED_FILES)
def digests_of(data_file: str) -> list[int]:
    return digests(parquet(data_file))


@functools.lru_cache(CACHED_FILES)
def positions_of(delete_file: str) -> dict[str, set[int]]:
    positions = defaultdict(set)
    for row in parquet(delete_file).to_pylist():
        positions[row["file_path"]].add(row["pos"])
    return positions


def live_entries(snapshot: Snapshot) -> list[ManifestEntry]:
    return [entry for manifest in snapshot.manifests(FILES) for entry in entries_of(manifest)]


def describe(snapshot: Snapshot) -> Report:
    data, deletes = [], DeleteFileIndex()
    for entry in live_entries(snapshot):
        if entry.data_file.content == DataFileContent.DATA:
            data.append(entry)
        else:
            deletes.add_delete_file(entry, entry.data_file.partition)
    rows = digest = 0
    for entry in data:
        file, dead = entry.data_file, set[int]()
        for delete_file in deletes.for_data_file(entry.sequence_number or 0, file, file.partition):
            dead |= positions_of(delete_file.file_path).get(file.file_path, set())
        each = digests_of(file.file_path)
        rows, digest = rows + len(each) - len(dead), digest + sum(each) - sum(each[at] for at in dead)
    summary = snapshot.summary.model_dump() if snapshot.summary else {}
    return {
        "id": snapshot.snapshot_id,
        "parent": snapshot.parent_snapshot_id,
        "summary": summary,
        "content": {"rows": rows, "digest": digest % 2**64},
    }


def is_log(table: str) -> bool:
    return table.startswith("weir.")


class Follower:
    """Reports nothing twice."""

    def __init__(self) -> None:
        self.seen: set[object] = set()

    def is_new(self, *key: object) -> bool:
        new = key not in self.seen
        self.seen.add(key)
        return new

    def versions(self, table: str, locations: list[str]) -> list[TableMetadata]:
        """Leaves out those that a later one was built on, if that has all their news."""
        versions: list[TableMetadata] = []
        covered: set[str] = set()
        for location in reversed(locations):
            if location not in covered:
                versions.insert(0, version := TableMetadataUtil.parse_raw(fetch(location).decode()))
                new = {s.snapshot_id: s for s in version.snapshots if (table, s.snapshot_id) not in self.seen}
                parents = {s.parent_snapshot_id for s in new.values()} - new.keys()
                whole = is_log(table) or all((table, parent) in self.seen for parent in parents)
                covered = {entry.metadata_file for entry in version.metadata_log} if whole else set()
        return versions

    def snapshots(self, table: str, version: TableMetadata) -> Iterator[Report]:
        for snapshot in sorted(version.snapshots, key=lambda s: s.sequence_number or 0):
            if self.is_new(table, snapshot.snapshot_id):
                yield {"table": table, **describe(snapshot)}

    def log(self, table: str, version: TableMetadata) -> Report:
        current = version.current_snapshot()
        files = [entry.data_file for entry in live_entries(current)] if current else []
        rows = [row for f in files if self.is_new(f.file_path) for row in parquet(f.file_path).to_pylist()]
        rows.sort(key=lambda row: row["checkpoint"])
        return {
            "table": table,
            "id": str(version.table_uuid),
            "rows": sum(file.record_count for file in files),
            "bodies": [row["body"] for row in rows if self.is_new(table, row["hash"])],
        }

    def follow(self, trail: dict[str, list[str]]) -> Report:
        logs: list[Report] = []
        snapshots: list[Report] = []
        for table, locations in trail.items():
            for version in self.versions(table, locations):
                if is_log(table):
                    logs.append(self.log(table, version))
                else:
                    snapshots.extend(self.snapshots(table, version))
        return {"logs": logs, "snapshots": snapshots}


def scan(location: str) -> Report:
    """Reads as any user would, with no cache and no attic."""
    rows = digests(StaticTable.from_metadata(location, json.loads(PROPERTIES)).scan().to_arrow())
    return {"rows": len(rows), "digest": sum(rows) % 2**64}


def deleted_files(location: str) -> list[str]:
    """Returns the files that a version of a table needs, and a node has deleted."""
    snapshots = TableMetadataUtil.parse_raw(fetch(location).decode()).snapshots
    needed = {snapshot.manifest_list for snapshot in snapshots}
    for manifest in {manifest for snapshot in snapshots for manifest in snapshot.manifests(FILES)}:
        needed |= {manifest.manifest_path, *(entry.data_file.file_path for entry in entries_of(manifest))}
    return [file for file in needed if (ATTIC / file.removeprefix("s3://")).exists()]


def main() -> None:
    follower = Follower()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = follower.follow(request.get("trail", {}))
            last = {table: locations[0] for table, locations in request.get("last", {}).items()}
            reply["scans"] = {table: scan(at) for table, at in last.items() if not is_log(table)}
            reply["deleted"] = [file for at in last.values() for file in deleted_files(at)]
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
