"""`settlewatch scan`"""

import time
from typing import Any

from click import command, option

from settlewatch.cli.shared import bus_options
from settlewatch.cli.shared.bus_options import parse_addresses, parse_number, progress_bar
from settlewatch.cli.shared.options import json_option
from settlewatch.cli.shared.output import note, print_json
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

_NOTHING = (
    "No sensor answered. Check the power, and swap the A and B wires. Some sensors answer only "
    "reads inside their map (try --register and --function), and some are sold in a version that "
    "does not speak Modbus."
)


@command()
@bus_options.target_argument
@option("--addresses", default="1-247", help="As in 1-16,0x50.")
@option("--baud", type=int, help="Try only this rate.")
@option("--parity", help="Try only none, even or odd.")
@bus_options.stop_bits_option
@option("--thorough", is_flag=True, help="Try every address at every setting.")
@option("--register", default="0", help="The register to ask for.")
@bus_options.function_option
@option("--profile", help="The profile to put in the entries.")
@bus_options.bus_option
@bus_options.registration_option
@json_option
def app(
    target: str,
    addresses: str,
    thorough: bool,
    register: str,
    function: int,
    profile: str | None,
    bus: str | None,
    as_json: bool,
    **line: Any,
) -> None:
    """Find the sensors on a bus, and print site-file entries for them. It only reads."""
    where = find_target(target, bus, None, **line)
    channels = where.profile(profile).channels if profile else {}
    bauds = [where.bus.baud] if line["baud"] else BAUDS
    parities = [where.bus.parity] if line["parity"] else PARITIES
    settings = line_settings(where.bus, bauds, parities)
    wanted = parse_addresses(addresses)
    number = parse_number(register, "a register", 0, 0xFFFF)
    found = _run(settings, wanted, function, number, thorough)
    if as_json:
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
    with progress_bar() as bar:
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
