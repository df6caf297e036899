"""What the commissioning commands share: naming a bus, addresses and registers."""

import re
from typing import Annotated

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress

from settlewatch.domain.errors import InputError

TARGET_HELP = "A serial port, a URL such as tcp://HOST:502, or a site file."
TargetArgument = Annotated[str, typer.Argument(metavar="PORT|SITE", help=TARGET_HELP)]
BusOption = Annotated[str | None, typer.Option("--bus", help="Which of a site's buses.")]
BaudOption = Annotated[int | None, typer.Option(help="By default the site's, or 9600.")]
ParityOption = Annotated[str | None, typer.Option(help="none, even or odd.")]
StopBitsOption = Annotated[int | None, typer.Option(help="1 or 2.")]
RegistrationOption = Annotated[str | None, typer.Option(help="Of a modem that dials in.")]
FunctionOption = Annotated[int, typer.Option(min=3, max=4, help="3: holding; 4: input registers.")]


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
