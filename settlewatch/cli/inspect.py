"""`settlewatch inspect`: how a recorded file is read."""

import re
import sys
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from click import argument, command, option
lazy import tomlkit

from settlewatch.cli.shared.options import PATH, json_option
from settlewatch.cli.shared.output import print_json, print_table
from settlewatch.cli.shared.reading import read_options, reading_options
from settlewatch.domain.times import iso
lazy from settlewatch.config.load import load_site
lazy from settlewatch.recorded.contents import NamedSeries
lazy from settlewatch.recorded.matching import likely_channel, match
lazy from settlewatch.recorded.series import read_series


@command()
@argument("file", type=PATH, help="CSV, TSV, TOA5, xlsx or xls.")
@option(
    "--site",
    "site_file",
    metavar="SITE",
    type=PATH,
    help="Use this site's zone, and show what feeds its points.",
)
@json_option
@reading_options
def app(file: Path, site_file: Path | None, as_json: bool, **reading: Any) -> None:
    """Show how a recorded file is read, and the `columns` entries for the site file."""
    options = read_options(**reading)
    site = load_site(site_file, without=("mqtt", "influxdb", "notify")) if site_file else None
    recorded = read_series(file, options, site.zone if site else UTC)
    entries = {id(one): _entry(one, recorded.zone, likely_channel(one)) for one in recorded.series}
    for feed in match(site.structures, recorded) if site else ():
        entries[id(feed.source)]["feeds"].append(f"{feed.structure} {feed.point} {feed.channel}")
    if as_json:
        print_json(
            {
                "series": list(entries.values()),
                "timezone": str(recorded.zone),
                "notes": recorded.notes,
            }
        )
    else:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        _show(list(entries.values()), recorded.notes, with_site=site is not None)


def _entry(one: NamedSeries, zone: tzinfo, channel: str | None) -> dict[str, Any]:
    series = one.series

    def reading(at: int) -> dict[str, Any] | None:
        if not len(series.value):
            return None
        return {"time": iso(int(series.time_ms[at]), zone), "value": float(series.value[at])}

    return {
        "name": one.name,
        "unit": one.unit,
        "count": len(series.value),
        "failed": len(series.failed),
        "first": reading(0),
        "last": reading(-1),
        "columns": {channel: one.name} if channel else {},
        "feeds": [],
    }


def _show(entries: list[dict[str, Any]], notes: list[str], with_site: bool) -> None:
    header = ["Series", "Unit", "Count", "First", "Value", "Last", "Value", *["Feeds"] * with_site]
    print_table(header, (_row(entry)[: len(header)] for entry in entries))
    if notes:
        print("\n" + "\n".join(notes))
    if columns := [item for entry in entries for item in entry["columns"].items()]:
        print(
            "\nFor each point's table in the site file (channels are guessed from names and units):"
        )
        for channel, name in columns:
            print(f"  columns = {{ {channel} = {tomlkit.string(name).as_string()} }}")


def _row(entry: dict[str, Any]) -> list[str]:
    cells = [entry["name"], entry["unit"] or "", f"{entry['count']:,}"]
    for end in (entry["first"], entry["last"]):
        cells += [end["time"], f"{end['value']:.12g}"] if end else ["", ""]
    # A name from a file must not steer the terminal.
    return [re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", c) for c in (*cells, ", ".join(entry["feeds"]))]
