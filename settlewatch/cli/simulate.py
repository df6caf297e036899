"""`settlewatch simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import new_app, note
from settlewatch.cli.reading import reads_files
from settlewatch.cli.run import stop_on_signals
from settlewatch.config.load import convert
from settlewatch.config.structure import Point, Structure
from settlewatch.devices.simulator import (
    Source,
    scenario_source,
    series_source,
    serve,
    site_toml,
    write_site,
)
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import Duration
from settlewatch.instruments import INSTRUMENTS
from settlewatch.recorded.options import ReadOptions
lazy from settlewatch.recorded.picking import pick, values_by_channel
lazy from settlewatch.recorded.series import read_series
lazy from settlewatch.simulation.building import paper_structure
lazy from settlewatch.simulation.scenarios import SCENARIOS

app = new_app()

type Served = tuple[Structure, Source, list[str]]  # the last: channels to serve with every digit


@app.command()
@reads_files
def simulate(
    options: ReadOptions,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Serve this record instead.")
    ] = None,
    series: Annotated[str | None, typer.Option(help="Which of the file's series.")] = None,
    kind: Annotated[
        str, typer.Option(help=f"The series is one of {', '.join(INSTRUMENTS)}.")
    ] = "settlement",
    scenario: Annotated[str, typer.Option(help="What happens; `list` shows them.")] = "quiet",
    day: Annotated[float, typer.Option(min=0, max=36500, help="Start on this day of it.")] = 0,
    speed: Annotated[
        float, typer.Option(min=0, max=1e7, help="Simulated seconds in each real second.")
    ] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the noise.")] = 0,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve Modbus TCP instead.")
    ] = None,
    link: Annotated[
        Path | None, typer.Option(help="Keep the pseudo-terminal at this path.")
    ] = None,
    site: Annotated[Path | None, typer.Option(help="Write a matching site file here.")] = None,
    interval: Annotated[str, typer.Option(help="The polling interval in that file.")] = "1s",
    duration: Annotated[str | None, typer.Option(help="Stop after this, as in 60s.")] = None,
) -> None:
    """Serve a simulated building, or a recorded series, as Modbus slaves, and print the port.

    A series gives its next value to each poll, and falls silent after the last.
    """
    if scenario == "list":
        return _list_scenarios()
    if listen and link:
        raise InputError("--link names a pseudo-terminal, and --listen a TCP port. Give one.")
    Duration(interval)
    duration_s = Duration(duration).seconds if duration else None
    if series and not file:
        raise InputError("--series picks a series of a file. Give the FILE too.")
    structure, source, exact = (
        _recorded(file, series, kind, options) if file else _building(scenario, day, speed, seed)
    )
    stop = stop_on_signals()
    with serve(structure, source, listen=listen, link=link, exact=exact) as port:
        if site:
            write_site(site, site_toml(structure, port, interval, exact=exact))
        print(port, flush=True)
        addresses = ", ".join(f"{p.id} at {n}" for n, p in enumerate(structure.points, 1))
        note(f"Serving {addresses}. Ctrl-C stops.")
        note(
            f"Next: settlewatch run {site}" if site else "--site FILE writes a matching site file."
        )
        stop.wait(duration_s)


def _list_scenarios() -> None:
    for name, scenario in SCENARIOS.items():
        print(f"{name:<20}{scenario.description}")


def _building(scenario: str, day: float, speed: float, seed: int) -> Served:
    structure = paper_structure()
    return structure, scenario_source(structure, scenario, day=day, speed=speed, seed=seed), []


def _recorded(file: Path, name: str | None, kind: str, options: ReadOptions) -> Served:
    point = convert({"id": "A1", "kind": kind}, Point, "--kind")
    recorded = read_series(file, options)
    picked = pick(recorded, name)
    values = values_by_channel(picked, point.instrument, str(file))
    count, unit = len(picked.value), point.instrument.channels[0].unit
    for remark in (*recorded.notes, f"{count:,} values of {picked.name!r}, in {unit}."):
        note(remark)
    source = series_source(point.id, values, lambda: note("All values have been served."))
    return Structure(id="record", points=(point,)), source, list(values)
