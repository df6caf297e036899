"""`settlewatch address`"""

from typing import Any

from click import argument, command, confirm, option

from settlewatch.cli.shared import bus_options
from settlewatch.cli.shared.bus_options import parse_number
from settlewatch.cli.shared.output import note
from settlewatch.devices.commissioning.readdress import address_writes, change_address, check_change
from settlewatch.devices.commissioning.targets import find_target
from settlewatch.devices.modbus.connect import connected
from settlewatch.domain.errors import InputError


@command()
@bus_options.target_argument
@argument("old", help="The sensor's address now.")
@argument("new", help="The address that it is to have.")
@option("--profile", help="A profile with set_address.")
@option("--register", help="Or the address register, from the manual.")
@option("--yes", is_flag=True, help="Do not ask first.")
@bus_options.bus_option
@bus_options.line_options
def app(
    target: str,
    old: str,
    new: str,
    profile: str | None,
    register: str | None,
    yes: bool,
    bus: str | None,
    **line: Any,
) -> None:
    """Change a sensor's address. It shows what it will write, and asks first."""
    where = find_target(target, bus, None, **line)
    before = parse_number(old, "an address", 1, 255)
    after = parse_number(new, "a new address", 1, 247)
    if before == after:
        raise InputError(f"The sensor has address {before} already. Give another as NEW.")
    # A new sensor usually takes the address of a point that the site file already lists.
    known_profile = where.profile_at(after, before, given=profile)
    number = parse_number(register, "a register", 0, 0xFFFF) if register else None
    writes, known = address_writes(known_profile, number)
    with connected(where.bus) as master:
        check_change(master, before, after, known)
        note(f"This writes to the sensor at address {before}:")
        for write in writes:
            value = after if write.value == "address" else write.value
            note(f"  register 0x{write.register:04X} = {value} (0x{value:04X})")
        note("Check these against its manual. Every sensor at that address will change.")
        if not yes:
            confirm("Go on?", abort=True, err=True)
        moved = change_address(master, before, after, writes, known)
    if moved:
        print(f"The sensor now answers at address {after}.")
    else:
        print(f"The sensor accepted address {after}, and does not answer there yet.")
    note(f"Switch it off and on, and check that it is at {after} with `settlewatch probe`.")
