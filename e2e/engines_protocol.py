"""What the engines' scripts share. Each line of input is a JSON request, and gets one line of JSON back."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypedDict

from reader import spell

REPLY_DESCRIPTOR = 3

Result = tuple[Sequence[str], Iterable[Iterable[object]]]


class Request(TypedDict):
    """Asks for a table's rows that pass `filter`, or with `count` for their number.

    `catalog` is the path of a SQLite file, or the URL of a REST catalog.
    """

    catalog: str
    namespace: str
    table: str
    filter: str
    count: bool
    # For Spark alone: a statement to run instead.
    sql: str
    # For ClickHouse alone, which has one type for text and bytes: the columns that hold bytes.
    binary: list[str] | None


def is_rest(request: Request) -> bool:
    return request["catalog"].startswith("http://")


def select(request: Request, source: str) -> str:
    where = f" WHERE {request['filter']}" if request["filter"] else ""
    return f"SELECT {'count(*)' if request['count'] else '*'} FROM {source}{where}"


def serve(answer: Callable[[Request], Result]) -> None:
    # Engines write to the standard output too, so replies have a descriptor of their own.
    replies = os.fdopen(REPLY_DESCRIPTOR, "w")
    for line in sys.stdin:
        reply: dict[str, object]
        try:
            columns, rows = answer(json.loads(line))
            reply = {"columns": columns, "rows": [list(map(spell, row)) for row in rows]}
        except Exception as error:  # The test decides whether that is a failure.
            # Java's frames would bury the cause.
            lines = [text for text in str(error).splitlines() if not text.lstrip().startswith("at ")]
            reply = {"error": f"{type(error).__name__}: {' '.join(lines)}"}
        print(json.dumps(reply), file=replies, flush=True)
