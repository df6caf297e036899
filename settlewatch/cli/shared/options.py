"""The argument and options that most commands take."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click
from click import Context, Group, argument, option

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
SITE_HELP = "The site file, or its folder."

site_argument = argument("path", metavar="SITE", type=PATH, help=SITE_HELP)
json_option = option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def combined(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds these arguments and options, in this order."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(decorators), command)


class OrderedGroup(Group):
    """Its help lists the subcommands in the order of their use, which is that of the source."""

    def list_commands(self, ctx: Context) -> list[str]:
        return list(self.commands)
