"""`settlewatch simulate`"""

from pathlib import Path
from typing import Any

from click import FloatRange, IntRange, argument, command, option

from settlewatch.cli.shared.options import PATH
from settlewatch.cli.shared.output import note
from settlewatch.cli.shared.process import stop_on_signals
from settlewatch.cli.shared.reading import read_options, reading_options
from settlewatch.config.load import convert
from settlewatch.config.structure import Point, Structure
from settlewatch.devices import simulator
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import Duration
from settlewatch.instruments import INSTRUMENTS
from settlewatch.recorded.options import ReadOptions
lazy from settlewatch.recorded.picking import pick, values_by_channel
lazy from settlewatch.recorded.series import read_series
lazy from settlewatch.simulation.building import paper_structure
lazy from settlewatch.simulation.scenarios import SCENARIOS

type Served = tuple[Structure, simulator.Source, list[str]]  # last: channels with every digit


@command()
@argument("file", required=False, type=PATH, help="Serve this record instead.")
@option("--series", help="Which of the file's series.")
@option("--kind", default="settlement", help=f"The series is one of {', '.join(INSTRUMENTS)}.")
@option("--scenario", default="quiet", help="What happens; `list` shows them.")
@option("--day", type=FloatRange(0, 36500), default=0, help="Start on this day of it.")
@option(
    "--speed", type=FloatRange(0, 1e7), default=1, help="Simulated seconds in each real second."
)
@option("--seed", type=IntRange(0, 2**32 - 1), default=0, help="For the noise.")
@option("--listen", metavar="HOST:PORT", help="Serve Modbus TCP instead.")
@option("--link", type=PATH, help="Keep the pseudo-terminal at this path.")
@option("--site", type=PATH, help="Write a matching site file here.")
@option("--interval", default="1s", help="The polling interval in that file.")
@option("--duration", help="Stop after this, as in 60s.")
@reading_options
def app(
    file: Path | None,
    series: str | None,
    kind: str,
    scenario: str,
    day: float,
    speed: float,
    seed: int,
    listen: str | None,
    link: Path | None,
    site: Path | None,
    interval: str,
    duration: str | None,
    **reading: Any,
) -> None:
    """Serve a simulated building, or a recorded series, as Modbus slaves, and print the port.

    A series gives its next value to each poll, and falls silent after the last.
    """
    options = read_options(**reading)
    if scenario == "list":
        return _list_scenarios()
    if listen and link:
        raise InputError("--link names a pseudo-terminal, and --listen a TCP port. Give one.")
    Duration(interval)
    duration_s = Duration(duration).seconds if duration else None
    if series and not file:
        raise InputError("--series picks a series of a file. Give the FILE too.")
    if file:
        structure, source, exact = _recorded(file, series, kind, options)
    else:
        structure, exact = paper_structure(), []
        source = simulator.scenario_source(structure, scenario, day=day, speed=speed, seed=seed)
    stop = stop_on_signals()
    with simulator.serve(structure, source, listen=listen, link=link, exact=exact) as port:
        if site:
            simulator.write_site(site, simulator.site_toml(structure, port, interval, exact=exact))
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


def _recorded(file: Path, name: str | None, kind: str, options: ReadOptions) -> Served:
    point = convert({"id": "A1", "kind": kind}, Point, "--kind")
    recorded = read_series(file, options)
    picked = pick(recorded, name)
    values = values_by_channel(picked, point.instrument, str(file))
    count, unit = len(picked.value), point.instrument.channels[0].unit
    for remark in (*recorded.notes, f"{count:,} values of {picked.name!r}, in {unit}."):
        note(remark)
    source = simulator.series_source(point.id, values, lambda: note("All values have been served."))
    return Structure(id="record", points=(point,)), source, list(values)
