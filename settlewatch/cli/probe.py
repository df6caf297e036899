"""`settlewatch probe`"""

from functools import partial
from typing import Any, get_args

from click import IntRange, argument, command, option

from settlewatch.cli.shared import bus_options
from settlewatch.cli.shared.bus_options import parse_addresses, parse_number, progress_bar
from settlewatch.cli.shared.options import json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.config.profile import MAX_READ, Order, builtin_names, builtin_text
from settlewatch.devices.commissioning.probe import Sensors, error_rates, examine, line_state
from settlewatch.devices.commissioning.targets import Target, find_target, named_profile
from settlewatch.devices.modbus.connect import connected
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.master import Master
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.sweeps import Reading

_TRIES = 50
_ADVICE = {
    "timeout": "no reply. Check the address, baud rate and parity with `settlewatch scan`",
    "corrupt": "garbled replies. Check for two sensors at one address, the parity and the wiring",
    "busy": "the sensor is busy. Try again",
    "exception-1": "the sensor does not know this function. Try the other --function",
    "exception-2": "the sensor has no such register. A manual's 40001 is --register 0",
    "exception-3": "the sensor refuses a read of this size. Lower --count",
}


@command()
@argument("target", metavar="[PORT|SITE]", default="", help=bus_options.TARGET_HELP)
@argument("sensor", required=False, help="An address, addresses as in 1-7, or a site's point.")
@option("--register", help="The first register, from 0.")
@option("--count", type=IntRange(1, MAX_READ), help="Registers.")
@bus_options.function_option
@option("--profile", help="Read the sensor by this profile.")
@option("--profiles", is_flag=True, help="Print the built-in profiles, or just --profile.")
@option("--tries", type=IntRange(1, 100_000), help="Measure the error rate.")
@bus_options.bus_option
@bus_options.line_options
@json_option
def app(
    target: str,
    sensor: str | None,
    register: str | None,
    count: int | None,
    function: int,
    profile: str | None,
    profiles: bool,
    tries: int | None,
    bus: str | None,
    as_json: bool,
    **line: Any,
) -> None:
    """Show one sensor's raw frames and every decoding of them, or several sensors' error rate."""
    if profiles:
        return _print_profiles(profile)
    if not target:
        raise InputError("Give a port and an address, as in: settlewatch probe /dev/ttyUSB0 1")
    where = find_target(target, bus, sensor, **line)
    sensors = _sensors(where, sensor, profile)
    if register or count:
        sensors = {name: (address, None) for name, (address, _) in sensors.items()}
    first = parse_number(register or "0", "a register", 0, 0x10000 - (count or 1))
    with connected(where.bus) as master:
        if tries or not sensor or len(sensors) > 1:
            read = Request(0, function, first, count or 1)
            _error_rates(master, sensors, read, tries or _TRIES, as_json)
        else:
            [(address, known)] = sensors.values()
            _show(examine(master, address, known, function, first, count), as_json)


def _print_profiles(name: str | None) -> None:
    if name:
        named_profile(name, None)
    print("\n".join(map(builtin_text, [name] if name else builtin_names())), end="")


def _sensors(where: Target, which: str | None, profile: str | None) -> Sensors:
    devices = where.devices()
    if which is None or which in devices:
        chosen = {name: device for name, device in devices.items() if which in (None, name)}
        if not chosen:
            raise InputError("Say which sensor: an address, or addresses as in 1-7.")
        return {n: (d.address, where.profile(profile or d.profile)) for n, d in chosen.items()}
    if devices and not which[:1].isdigit():
        names = ", ".join(list(devices)[:20])
        raise InputError(f"There is no point {which!r} on this bus. Use one of {names}.")
    return {
        str(address): (address, where.profile_at(address, given=profile))
        for address in parse_addresses(which)
    }


def _note_line_state(state: dict[str, Any]) -> None:
    if state["echo"]:
        note("The adapter echoes each request. That needs no setting.")
    if state["stray_bytes"]:
        note(f"{state['stray_bytes']} stray bytes were skipped. Check termination and bias.")
    if state["late_replies"]:
        note(f"{state['late_replies']} replies came late.")


def _show(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        for frame in result["frames"]:
            print(f"sent      {frame['sent']}\nreceived  {frame['received'] or '(nothing)'}")
        if rows := [_decoding_row(each) for each in result["decodings"]]:
            print()
            print_table(["register", "type", *get_args(Order.__value__)], rows)
        if "readings" in result:
            print("", *(f"{key} = {value}" for key, value in result["readings"].items()), sep="\n")
        _note_line_state(result)
    for code in result["failures"]:
        raise SettlewatchError(f"{code}: {_ADVICE.get(code, 'see the manual of the sensor')}.")


def _decoding_row(decoding: dict[str, Any]) -> list[str]:
    def text(value: Reading) -> str:
        return value if isinstance(value, str) else f"{value:.10g}"

    cells = (text(decoding["by_order"].get(order, "")) for order in get_args(Order.__value__))
    return [f"{decoding['register']} (0x{decoding['register']:04X})", decoding["type"], *cells]


def _error_rates(
    master: Master, sensors: Sensors, read: Request, tries: int, as_json: bool
) -> None:
    with progress_bar() as bar:
        task = bar.add_task("Reading", total=tries * len(sensors))
        rates = error_rates(master, sensors, read, tries, partial(bar.advance, task))
    failed = sum(sum(rate.failures.values()) for rate in rates)
    percent = round(100 * failed / sum(rate.tries for rate in rates), 2)
    if as_json:
        return print_json({"error_percent": percent, "sensors": rates} | line_state(master))
    rows = [
        [
            *(rate.name, str(rate.tries), f"{rate.error_percent:g}"),
            "-" if rate.median_ms is None else f"{rate.median_ms:g}",
            ", ".join(f"{count} {code}" for code, count in rate.failures.items()),
        ]
        for rate in rates
    ]
    print_table(["sensor", "reads", "errors %", "median ms", "failures"], rows)
    print(f"Error rate of the bus, with no retries: {percent:g} %")
    _note_line_state(line_state(master))
