"""What the commissioning commands share: naming a bus, addresses and registers."""

import re

from click import IntRange, argument, option
lazy from rich.console import Console
lazy from rich.progress import Progress

from settlewatch.cli.shared.options import combined
from settlewatch.domain.errors import InputError

TARGET_HELP = "A serial port, a URL such as tcp://HOST:502, or a site file."
target_argument = argument("target", metavar="PORT|SITE", help=TARGET_HELP)
bus_option = option("--bus", help="Which of a site's buses.")
stop_bits_option = option("--stop-bits", type=int, help="1 or 2.")
registration_option = option("--registration", help="Of a modem that dials in.")
function_option = option(
    "--function", type=IntRange(3, 4), default=3, help="3: holding; 4: input registers."
)
# Each is named as the key of [[bus]] that it overrides.
line_options = combined(
    option("--baud", type=int, help="By default the site's, or 9600."),
    option("--parity", help="none, even or odd."),
    stop_bits_option,
    registration_option,
)


def parse_number(text: str, what: str, lowest: int, highest: int) -> int:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}|[0-9]{1,9}", text := text.strip()):
        number = int(text, 16 if "x" in text.lower() else 10)
        if lowest <= number <= highest:
            return number
    raise InputError(f"{text!r} is not {what}. Give {lowest} to {highest}, or hex as in 0x50.")


def parse_addresses(text: str) -> list[int]:
    """From a list of addresses and ranges, as in 1-16,0x50."""
    addresses: set[int] = set()
    for part in text.split(","):
        ends = [parse_number(end, "an address", 1, 255) for end in part.split("-", 1)]
        addresses.update(range(min(ends), max(ends) + 1))
    return sorted(addresses)


def progress_bar() -> Progress:
    return Progress(console=Console(stderr=True), redirect_stdout=False)
