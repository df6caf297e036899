"""`settlewatch rejected`"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import click
from click import Choice, IntRange, command, option
lazy from msgspec import structs

from settlewatch.cli.shared.options import json_option, site_argument
from settlewatch.cli.shared.output import print_json, print_table, when
from settlewatch.domain.errors import InputError
lazy from settlewatch.admin.rejected import feed_again
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.site import Site
lazy from settlewatch.ingest.spool import rejected as tables
lazy from settlewatch.ingest.spool.rejected import Group, Rejected
lazy from settlewatch.store.sqlite_file import opened


@command()
@site_argument
@option(
    "--kind",
    type=Choice(["malformed", "oversized", "unknown", "forbidden", "time", "refused"]),
    help="Only messages of this kind.",
)
@option("--number", metavar="N", type=IntRange(1, 2**62), help="Only this message.")
@option("--show", is_flag=True, help="Print the messages themselves.")
@option("--feed", is_flag=True, help="Try to store them again.")
@option(
    "--mended",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Feed this file in place of --number.",
)
@option("--clear", is_flag=True, help="Delete them.")
@json_option
def app(
    path: Path,
    kind: Literal["malformed", "oversized", "unknown", "forbidden", "time", "refused"] | None,
    number: int | None,
    show: bool,
    feed: bool,
    mended: Path | None,
    clear: bool,
    as_json: bool,
) -> None:
    """List the messages that this machine's ingester set aside, or feed them in again."""
    feed = feed or mended is not None
    if show + feed + clear > 1 or (show and as_json):
        raise InputError("Give one of --show, --feed and --clear, and no --json with --show.")
    if mended and not number:
        raise InputError("--mended replaces one message. Say which with --number.")
    unused = ("notify", "report", "web", *(() if feed else ("mqtt", "influxdb")))
    site = load_site(path, without=unused)
    with opened(tables.rejected_file(site.data_dir)) as file:
        if number and not any(tables.select(file, kind, number)):
            raise InputError(f"There is no message {number}. `settlewatch rejected` lists them.")
        blocks: Iterable[list[Rejected]] = tables.select(file, kind, number)
        if show:
            sys.stdout.buffer.writelines(e.payload + b"\n" for block in blocks for e in block)
            return
        if mended:
            text = mended.read_bytes()
            blocks = [[structs.replace(e, kind="", payload=text) for e in b] for b in blocks]
        done = {"stored_sweeps": feed_again(site, blocks)} if feed else {}
        if clear:
            done["deleted"] = tables.clear(file, blocks)
        with file.reading() as db:
            figures = tables.figures(db)
            groups = tables.groups(db, kind, None if done else number)
    _report(site, done, figures, groups, as_json)


def _report(
    site: Site, done: dict[str, int], figures: dict[str, int], groups: list[Group], as_json: bool
) -> None:
    header = ("count", "number", "time", "sender", "kind", "reason")
    rows = [(g.count, g.number, when(site, g.time_ms), g.sender, g.kind, g.reason) for g in groups]
    if as_json:
        causes = [dict(zip(header, row, strict=True)) for row in rows]
        print_json({**done, **figures, "causes": causes})
        return
    for name, count in done.items():
        print(f"{name.replace('_', ' ').capitalize()}: {count}")
    title = f"Set aside: {figures['set_aside']}"
    if figures["set_aside_dropped"]:
        title += f", and {figures['set_aside_dropped']} dropped for lack of room"
    if rows:
        cells = [["".join(filter(str.isprintable, str(cell))) for cell in row] for row in rows]
        print_table(["Count", "Latest", "At", "Sender", "Kind", "Reason"], cells, title)
    else:
        print(title)
