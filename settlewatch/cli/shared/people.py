"""What `alarms` and `log` share: who is acting, on which building, and listing by default."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from click import Context, option

from settlewatch.cli.shared.options import OrderedGroup
from settlewatch.config.load import load_site
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import Duration, now_ms, parse_time
from settlewatch.store.base import Store
lazy from settlewatch.store.open import open_store

by_option = option(
    "--by",
    metavar="NAME",
    required=True,
    envvar="SETTLEWATCH_USER",
    show_envvar=True,
    help="Your name.",
)
_comment = partial(option, "--comment", "-m", help="What you saw or did, and why.")
comment_option = _comment(default="", show_default=False)
required_comment_option = _comment(required=True)
structure_option = option("--structure", "-s", metavar="ID", help="The building.")
since_option = option("--since", metavar="WHEN", help="A date, a time, or a span back such as 7d.")


class ListByDefault(OrderedGroup):
    """`COMMAND SITE` means `COMMAND list SITE`."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            misspelt = len(args) > 1 and not (args[0].startswith("-") or Path(args[0]).exists())
            if not misspelt or args[1].startswith("-"):
                args = ["list", *args]
        return super().parse_args(ctx, args)


@contextmanager
def opened(path: Path, *, write: bool = False) -> Iterator[tuple[Site, Store]]:
    site = load_site(path, without=("mqtt", "notify", "report", "form", "web"))
    with closing(open_store(site, create=write)) as store:
        yield site, store


def structure_of(site: Site, wanted: str | None) -> Structure:
    """The building named, or the site's only one."""
    found = [structure for structure in site.structures if wanted in (None, structure.id)]
    if len(found) == 1:
        return found[0]
    problem = f"There is no structure {wanted!r}" if wanted else "The site has several structures"
    ids = ", ".join(structure.id for structure in site.structures[:20])
    raise InputError(f"{problem}. Give --structure with one of: {ids}.")


def since_ms(site: Site, since: str | None) -> int:
    if since is None:
        return 0
    try:
        return max(0, now_ms() - Duration(since).ms)
    except InputError:
        return parse_time(since, site.zone)
