"""`settlewatch lift`"""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from click import argument, command, option, prompt

from settlewatch.cli.shared.options import json_option, site_argument
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.devices.commissioning.lift import (
    Gauge,
    Heads,
    Verdict,
    circuit_reader,
    gauges_of,
    judge,
    steady_heads,
)
from settlewatch.devices.commissioning.targets import read_site
from settlewatch.devices.modbus.connect import connected
from settlewatch.domain.errors import InputError, SettlewatchError


@command()
@site_argument
@argument("points", metavar="[POINT]...", nargs=-1, help="By default, every gauge.")
@option("--block-mm", type=float, default=10, help="The thickness of the block.")
@json_option
def app(path: Path, points: tuple[str, ...], block_mm: float, as_json: bool) -> None:
    """Check each levelling gauge's sign and scale by raising it on a block. Stores nothing."""
    if not 2 <= block_mm <= 1000:
        raise InputError("--block-mm must be from 2 to 1000. A thicker block is a finer test.")
    site, verdicts = read_site(path), []
    for bus, gauges in groupby(gauges_of(site, list(points)), lambda gauge: gauge.bus):
        with connected(bus) as master:
            for gauge in gauges:
                verdict = _guide(gauge, block_mm, circuit_reader(master, site, gauge))
                note(f"{gauge.name}: {verdict.lifted_mm:+.2f} mm. {verdict.advice or 'Right.'}")
                verdicts.append(verdict._replace(point=gauge.name))
    if as_json:
        print_json({"block_mm": block_mm, "gauges": [each._asdict() for each in verdicts]})
    else:
        rows = [
            [
                each.point,
                f"{each.lifted_mm:+.2f}",
                f"{each.returned_mm:+.2f}",
                each.advice or "right",
            ]
            for each in verdicts
        ]
        print_table(["gauge", f"lifted ({-block_mm:g} mm)", "put back (0 mm)", "verdict"], rows)
    if failed := [each.point for each in verdicts if not each.passed]:
        raise SettlewatchError(f"The lift test failed for {', '.join(failed)}.")


def _guide(gauge: Gauge, block_mm: float, read: Callable[[], Heads]) -> Verdict:
    def steady(instruction: str = "") -> Heads:
        if instruction:
            prompt(f"{instruction}, then press Enter", "", show_default=False, err=True)
        if heads := steady_heads(read):
            return heads
        raise SettlewatchError("The readings do not settle. Check the tubes for air and leaks.")

    note(f"Reading {gauge.name} at rest...")
    before = steady()
    lifted = steady(f"Raise {gauge.name} on the {block_mm:g} mm block")
    return judge(gauge.point, block_mm, before, lifted, steady(f"Put {gauge.name} back"))
