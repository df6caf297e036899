"""`settlewatch scan`"""

import time
from typing import Annotated

import typer

from settlewatch.cli import bus_options as options
from settlewatch.cli.common import JsonOption, new_app, note, print_json
from settlewatch.config.bus import Bus
from settlewatch.devices.commissioning.scan import (
    BAUDS,
    PARITIES,
    Found,
    Scan,
    line_settings,
    site_entries,
)
from settlewatch.devices.commissioning.targets import find_target
from settlewatch.domain.errors import SettlewatchError

app = new_app()

_NOTHING = (
    "No sensor answered. Check the power, and swap the A and B wires. Some sensors answer only "
    "reads inside their map (try --register and --function), and some are sold in a version that "
    "does not speak Modbus."
)


@app.command()
def scan(
    target: options.TargetArgument,
    addresses: Annotated[str, typer.Option(help="As in 1-16,0x50.")] = "1-247",
    baud: Annotated[int | None, typer.Option(help="Try only this rate.")] = None,
    parity: Annotated[str | None, typer.Option(help="Try only none, even or odd.")] = None,
    stop_bits: options.StopBitsOption = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Try every address at every setting.")
    ] = False,
    register: Annotated[str, typer.Option(help="The register to ask for.")] = "0",
    function: options.FunctionOption = 3,
    profile: Annotated[str | None, typer.Option(help="The profile to put in the entries.")] = None,
    bus: options.BusOption = None,
    registration: options.RegistrationOption = None,
    json: JsonOption = False,
) -> None:
    """Find the sensors on a bus, and print site-file entries for them. It only reads."""
    line = {"baud": baud, "parity": parity, "stop_bits": stop_bits, "registration": registration}
    where = find_target(target, bus, None, **line)
    channels = where.profile(profile).channels if profile else {}
    settings = line_settings(
        where.bus, [baud] if baud else BAUDS, [where.bus.parity] if parity else PARITIES
    )
    wanted = options.parse_addresses(addresses)
    number = options.parse_number(register, "a register", 0, 0xFFFF)
    found = _run(settings, wanted, function, number, thorough)
    if json:
        print_json({"sensors": [_document(each) for each in found]})
    else:
        print(site_entries(found, profile, channels), end="")
    for each in (each for each in found if each.garbled):
        note(
            f"Address {each.address} answers garbled at {_setting(each.bus)}: two sensors may "
            "share it. Connect them one at a time and use `settlewatch address`."
        )
    if all(each.garbled for each in found):
        raise SettlewatchError("No sensor answered cleanly." if found else _NOTHING)


def _run(
    settings: list[Bus], addresses: list[int], function: int, register: int, thorough: bool
) -> list[Found]:
    started_s = time.monotonic()
    with options.progress_bar() as bar:
        task = bar.add_task("Connecting", total=None)

        def show(bus: Bus, done: int, planned: int) -> None:
            text = f"{_setting(bus)}; {len(search.found)} found"
            bar.update(task, description=text, completed=done, total=planned)

        search = Scan(addresses, function=function, register=register, progress=show)
        try:
            search.run(settings, thorough=thorough)
            bar.update(task, description="Done", completed=1, total=1)
        except KeyboardInterrupt:
            bar.update(task, description="Stopped early")
    note(f"{len(search.found)} found in {time.monotonic() - started_s:.0f} s.")
    return sorted(search.found.values(), key=lambda each: (_setting(each.bus), each.address))


def _setting(bus: Bus) -> str:
    return "the converter's settings" if bus.endpoint else f"{bus.baud} baud, parity {bus.parity}"


def _document(found: Found) -> dict[str, object]:
    line = {} if found.bus.endpoint else {"baud": found.bus.baud, "parity": found.bus.parity}
    return {"address": found.address, **line, "garbled": found.garbled, "fits": found.fits}
