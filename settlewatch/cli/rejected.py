"""`settlewatch rejected`"""

import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer
lazy from msgspec import structs

from settlewatch.cli.common import JsonOption, SiteArgument, new_app, print_json, print_table
from settlewatch.domain.errors import InputError
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.site import Site
lazy from settlewatch.domain.health import Health
lazy from settlewatch.domain.times import iso
lazy from settlewatch.ingest.intake import Intake
lazy from settlewatch.ingest.spool import rejected as tables
lazy from settlewatch.ingest.spool.rejected import Group, Rejected
lazy from settlewatch.store.open import open_store
lazy from settlewatch.store.sqlite_file import opened

app = new_app()


@app.command()
def rejected(
    site_file: SiteArgument,
    kind: Annotated[
        Literal["malformed", "oversized", "unknown", "forbidden", "time", "refused"] | None,
        typer.Option(help="Only messages of this kind."),
    ] = None,
    number: Annotated[
        int | None, typer.Option(min=1, max=2**62, metavar="N", help="Only this message.")
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print the messages themselves.")] = False,
    feed: Annotated[bool, typer.Option("--feed", help="Try to store them again.")] = False,
    mended: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Feed this file in place of --number."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Delete them.")] = False,
    json: JsonOption = False,
) -> None:
    """List the messages that this machine's ingester set aside, or feed them in again."""
    feed = feed or mended is not None
    if show + feed + clear > 1 or (show and json):
        raise InputError("Give one of --show, --feed and --clear, and no --json with --show.")
    if mended and not number:
        raise InputError("--mended replaces one message. Say which with --number.")
    unused = ("notify", "report", "web", *(() if feed else ("mqtt", "influxdb")))
    site = load_site(site_file, without=unused)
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
        done = {"stored_sweeps": _feed(site, blocks)} if feed else {}
        if clear:
            done["deleted"] = tables.clear(file, blocks)
        with file.reading() as db:
            figures = tables.figures(db)
            groups = tables.groups(db, kind, None if done else number)
    _report(site, done, figures, groups, json)


def _feed(site: Site, blocks: Iterable[list[Rejected]]) -> int:
    with (
        closing(open_store(site, create=False)) as store,
        closing(Intake(site, store, Health("feed"))) as intake,
    ):
        return sum(map(intake.feed, blocks))


def _report(
    site: Site, done: dict[str, int], figures: dict[str, int], groups: list[Group], json: bool
) -> None:
    header = ("count", "number", "time", "sender", "kind", "reason")
    rows = [
        (g.count, g.number, iso(g.time_ms // 1000 * 1000, site.zone), g.sender, g.kind, g.reason)
        for g in groups
    ]
    if json:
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
