"""`settlewatch simulate`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import new_app, note
from settlewatch.cli.reading import reads_files
from settlewatch.cli.run import stop_on_signals
from settlewatch.config.load import convert as convert_table
from settlewatch.config.structure import Point, Structure
from settlewatch.devices.simulator import Source, one_by_one, serve, site_toml
from settlewatch.domain.errors import InputError
from settlewatch.domain.sweeps import TEMPERATURE, Sweep
from settlewatch.domain.times import DAY_MS, Duration, now_ms
from settlewatch.recorded.options import ReadOptions
lazy from settlewatch.recorded.picking import pick
lazy from settlewatch.recorded.series import read_series
lazy from settlewatch.recorded.units import convert
lazy from settlewatch.simulation.building import paper_structure
lazy from settlewatch.simulation.scenarios import SCENARIOS
lazy from settlewatch.simulation.world import World

app = new_app()

type Served = tuple[Structure, Source, list[str]]  # the last: channels to serve with every digit

_MARK = "# Written by `settlewatch simulate`, which replaces it while this line is here.\n"


@app.command()
@reads_files
def simulate(
    options: ReadOptions,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Serve this record instead.")
    ] = None,
    series: Annotated[str | None, typer.Option(help="Which of the file's series.")] = None,
    kind: Annotated[
        str, typer.Option(help="The series is settlement, level, tilt or crack.")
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
            _write_site(site, site_toml(structure, port, interval, exact=exact))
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
    if scenario not in SCENARIOS:
        raise InputError(f"There is no scenario {scenario!r}. Use one of {', '.join(SCENARIOS)}.")
    if math.isnan(day + speed):
        raise InputError("--day and --speed must be ordinary numbers.")
    structure, began_ms = paper_structure(), now_ms()
    world = World(
        structure, SCENARIOS[scenario], start_ms=began_ms - round(day * DAY_MS), seed=seed
    )
    return structure, lambda now: world.sweep(began_ms + round(speed * (now - began_ms))), []


def _recorded(file: Path, name: str | None, kind: str, options: ReadOptions) -> Served:
    point = convert_table({"id": "A1", "kind": kind}, Point, "--kind")
    channel = point.instrument.channel_names[0]
    recorded = read_series(file, options)
    picked, unit = pick(recorded, name), channel.rpartition("_")[2]
    values = convert(picked.value, picked.unit or unit, unit)
    if values is None:
        raise InputError(
            f"{file}: {picked.name!r} is in {picked.unit}, and a {kind} point needs {unit}. "
            "Give --kind or --unit."
        )
    for remark in (*recorded.notes, f"{len(values):,} values of {picked.name!r}, in {unit}."):
        note(remark)
    columns = {channel: values.tolist()}
    if picked.temperature_c is not None and any(map(math.isfinite, picked.temperature_c)):
        columns[TEMPERATURE] = picked.temperature_c.tolist()
    sweeps = (
        Sweep("record", 0, {point.id: dict(zip(columns, row, strict=True))})
        for row in zip(*columns.values(), strict=True)
    )
    source = one_by_one(sweeps, lambda: note("All values have been served."))
    return Structure(id="record", points=(point,)), source, list(columns)


def _write_site(path: Path, tables: str) -> None:
    """Replace only a file that this command wrote."""
    path = path / "site.toml" if path.is_dir() else path
    try:
        if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
            raise InputError(f"{path} exists, and is left as it is. Give --site a new name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        head = '[site]\nid = "simulated"\ndata_dir = "simulated-data"\n'
        path.write_text(f"{_MARK}\n{head}\n{tables}", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --site another path.") from None
