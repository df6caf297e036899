"""What waits in this machine's data folder. Read-only, so it works with the service stopped."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing

from settlewatch.config.site import Site
from settlewatch.ingest.spool import outbox_tables, rejected
from settlewatch.ingest.spool.inbox import inbox_files, waiting_messages
from settlewatch.store.sqlite_file import SqliteFile


def local_summary(site: Site) -> dict[str, int | None]:
    summary = _read(outbox_tables.outbox_file(site.data_dir), outbox_tables.figures, "outbox")
    summary |= _read(rejected.rejected_file(site.data_dir), rejected.figures, "set_aside")
    inboxes = [
        _read(file, lambda db: {"inbox": waiting_messages(db)}, "inbox")
        for file in inbox_files(site.data_dir)
    ]
    return summary | {"inbox_backlog": sum(inbox.get("inbox") or 0 for inbox in inboxes)}


def _read(
    file: SqliteFile, figures: Callable[[sqlite3.Connection], Mapping[str, int | None]], name: str
) -> dict[str, int | None]:
    try:
        with closing(file), file.reading() as db:
            return dict(figures(db))
    except sqlite3.Error:
        return {f"{name}_unreadable": 1}
