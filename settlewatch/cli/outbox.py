"""`settlewatch outbox`"""

from pathlib import Path

from click import command, option

from settlewatch.cli.shared.options import json_option, site_argument
from settlewatch.cli.shared.output import print_json
from settlewatch.domain.errors import InputError
lazy from settlewatch.config.load import load_site
lazy from settlewatch.domain.times import iso, parse_time
lazy from settlewatch.ingest.spool import outbox_tables as tables
lazy from settlewatch.store.sqlite_file import opened


@command()
@site_argument
@option("--resend", is_flag=True, help="Send the delivered sweeps again, as after a restore.")
@option("--since", metavar="TIME", help="Resend only sweeps from this time on.")
@json_option
def app(path: Path, resend: bool, since: str | None, as_json: bool) -> None:
    """Show this machine's outbox, or send delivered sweeps again. The service may be running."""
    if since and not resend:
        raise InputError("--since limits what is sent again. Add --resend.")
    site = load_site(path, without=("mqtt", "influxdb", "notify", "report", "web"))
    start_ms = parse_time(since, site.zone) if since else -(2**62)
    with opened(tables.outbox_file(site.data_dir)) as file:
        queued = tables.resend(file, start_ms) if resend else 0
        with file.reading() as db:
            found = tables.figures(db)
            kept, first_ms = tables.delivered_span(db)
    first = None if first_ms is None else iso(first_ms, site.zone)
    if as_json:
        print_json({**found, "delivered": kept, "delivered_since": first, "resent": queued})
        return
    if resend:
        print(f"Queued {queued} sweeps again. The running service sends them.\n")
    age_s = found["outbox_oldest_age_s"]
    oldest = "" if age_s is None else f", the oldest for {age_s} s"
    print(f"Waiting for a receipt: {found['outbox_backlog']}{oldest}")
    print(f"Waiting for the clock: {found['outbox_held']}")
    print(f"Delivered and kept:    {kept}" + (f", from {first}" if first else ""))
    print(f"Dropped unsent:        {found['outbox_dropped']}")
