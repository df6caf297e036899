"""`settlewatch export`: the raw readings as CSV."""

import codecs
import sys
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import SiteArgument, new_app
from settlewatch.config.load import load_site
from settlewatch.domain.errors import InputError
from settlewatch.domain.files import atomic_path
from settlewatch.domain.times import day_bounds_ms, parse_time
from settlewatch.recorded.cells.words import listed
lazy from settlewatch.admin.transfer import export_csv
lazy from settlewatch.store.open import open_store

app = new_app()


@app.command()
def export(
    site_file: SiteArgument,
    structure: Annotated[
        list[str] | None,
        typer.Option("--structure", metavar="ID", help="Only this one; may be repeated."),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The first date or time.")
    ] = None,
    end: Annotated[
        str | None,
        typer.Option("--to", metavar="TIME", help="The last date, or the time to stop before."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Instead of standard output."),
    ] = None,
    bom: Annotated[
        bool, typer.Option("--bom", help="Mark the text as UTF-8, which Excel needs for Chinese.")
    ] = False,
) -> None:
    """Write the raw readings as CSV: time,structure,point,channel,value,quality."""
    site = load_site(site_file, without=("mqtt", "notify"))
    ids = [each.id for each in site.structures]
    if unknown := [name for name in structure or () if name not in ids]:
        raise InputError(
            f"There is no structure {listed(unknown)}. Give --structure one of {listed(ids)}."
        )
    start_ms = parse_time(start, site.zone) if start else None
    end_ms = parse_time(end, site.zone) if end else None
    if end and end_ms is not None and len(end) <= len("2027-01-31"):
        end_ms = day_bounds_ms(end_ms, site.zone)[1]
    if start_ms is not None and end_ms is not None and end_ms <= start_ms:
        raise InputError(f"--to {end} is not after --from {start}. Exchange them.")
    with closing(open_store(site, create=False)) as store:
        wanted = [name for name in ids if not structure or name in structure]
        blocks = map(str.encode, export_csv(store, wanted, site.zone, start_ms, end_ms))
        data = chain([codecs.BOM_UTF8] * bom, blocks)
        if output:
            _save(output, data)
        else:
            sys.stdout.buffer.writelines(data)
            sys.stdout.buffer.flush()


def _save(path: Path, data: Iterable[bytes]) -> None:
    """A failed export leaves no part of a file, and spares an earlier one."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(
            f"{path}: no file can be made there. Give --output a file in a folder that exists."
        )
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.writelines(data)
