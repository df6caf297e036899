"""`settlewatch export`: the raw readings as CSV."""

import codecs
import sys
from contextlib import closing
from itertools import chain
from pathlib import Path

from click import command, option

from settlewatch.cli.shared.options import PATH, site_argument
from settlewatch.config.load import load_site
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import day_bounds_ms, parse_time
from settlewatch.recorded.cells.words import listed
lazy from settlewatch.admin.transfer import export_csv, save_export
lazy from settlewatch.store.open import open_store


@command()
@site_argument
@option("--structure", metavar="ID", multiple=True, help="Only this one; may be repeated.")
@option("--from", "start", metavar="TIME", help="The first date or time.")
@option("--to", "end", metavar="TIME", help="The last date, or the time to stop before.")
@option("--output", "-o", metavar="FILE", type=PATH, help="Instead of standard output.")
@option("--bom", is_flag=True, help="Mark the text as UTF-8, which Excel needs for Chinese.")
def app(
    path: Path,
    structure: tuple[str, ...],
    start: str | None,
    end: str | None,
    output: Path | None,
    bom: bool,
) -> None:
    """Write the raw readings as CSV: time,structure,point,channel,value,quality."""
    site = load_site(path, without=("mqtt", "notify"))
    ids = [each.id for each in site.structures]
    if unknown := [name for name in structure if name not in ids]:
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
            save_export(output, data)
        else:
            sys.stdout.buffer.writelines(data)
            sys.stdout.buffer.flush()
