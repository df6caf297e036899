"""`settlewatch address`"""

from typing import Annotated

import typer

from settlewatch.cli import bus_options as options
from settlewatch.cli.common import new_app, note
from settlewatch.devices.commissioning.readdress import address_writes, change_address, check_change
from settlewatch.devices.commissioning.targets import find_target
from settlewatch.devices.modbus.connect import connected
from settlewatch.domain.errors import InputError

app = new_app()


@app.command()
def address(
    target: options.TargetArgument,
    old: Annotated[str, typer.Argument(help="The sensor's address now.")],
    new: Annotated[str, typer.Argument(help="The address that it is to have.")],
    profile: Annotated[str | None, typer.Option(help="A profile with set_address.")] = None,
    register: Annotated[
        str | None, typer.Option(help="Or the address register, from the manual.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    bus: options.BusOption = None,
    baud: options.BaudOption = None,
    parity: options.ParityOption = None,
    stop_bits: options.StopBitsOption = None,
    registration: options.RegistrationOption = None,
) -> None:
    """Change a sensor's address. It shows what it will write, and asks first."""
    line = {"baud": baud, "parity": parity, "stop_bits": stop_bits, "registration": registration}
    where = find_target(target, bus, None, **line)
    before = options.parse_number(old, "an address", 1, 255)
    after = options.parse_number(new, "a new address", 1, 247)
    if before == after:
        raise InputError(f"The sensor has address {before} already. Give another as NEW.")
    # A new sensor usually takes the address of a point that the site file already lists.
    known_profile = where.profile_at(after, before, given=profile)
    number = options.parse_number(register, "a register", 0, 0xFFFF) if register else None
    writes, known = address_writes(known_profile, number)
    with connected(where.bus) as master:
        check_change(master, before, after, known)
        note(f"This writes to the sensor at address {before}:")
        for write in writes:
            value = after if write.value == "address" else write.value
            note(f"  register 0x{write.register:04X} = {value} (0x{value:04X})")
        note("Check these against its manual. Every sensor at that address will change.")
        if not yes:
            typer.confirm("Go on?", abort=True, err=True)
        moved = change_address(master, before, after, writes, known)
    if moved:
        print(f"The sensor now answers at address {after}.")
    else:
        print(f"The sensor accepted address {after}, and does not answer there yet.")
    note(f"Switch it off and on, and check that it is at {after} with `settlewatch probe`.")
