"""`settlewatch replay`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from click import argument, command, option

from settlewatch.cli.shared.options import PATH, json_option, site_argument
from settlewatch.cli.shared.output import note
from settlewatch.cli.shared.reading import read_options, reading_options
from settlewatch.domain.errors import InputError
from settlewatch.recorded.options import ReadOptions
lazy from settlewatch.cli.shared import replay_output
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.site import Site
lazy from settlewatch.config.subset import with_only
lazy from settlewatch.domain.times import day_bounds_ms, parse_time
lazy from settlewatch.engine.replay import replay_site
lazy from settlewatch.engine.sources import FromFiles, Source
lazy from settlewatch.recorded.matching import read_records
lazy from settlewatch.store.open import open_store
lazy from settlewatch.store.windows import FromStore

_PICTURES = (".png", ".svg", ".pdf")


@command()
@site_argument
@argument("files", metavar="[FILE]...", nargs=-1, type=PATH, help="Default: the site's store.")
@option("--from", "start", metavar="TIME", help="Show from this time on.")
@option("--to", "end", metavar="TIME", help="Stop here; a date is included.")
@option("--structure", metavar="ID", help="Only this one.")
@option("--forecast/--no-forecast", default=True, help="Forecast as the service would.")
@option("--compare", metavar="OTHER_SITE", type=PATH, help="Show what its limits would change.")
@option("--plot", metavar="FILE", type=PATH, help="Draw the timeline: .png, .svg or .pdf.")
@option("--speed", type=float, help="Play into the broker as a drill, this many times as fast.")
@option("--drill", metavar="NAME", default="1", help="The drill for --speed.")
@json_option
@reading_options
def app(
    path: Path,
    files: tuple[Path, ...],
    start: str | None,
    end: str | None,
    structure: str | None,
    forecast: bool,
    compare: Path | None,
    plot: Path | None,
    speed: float | None,
    drill: str,
    as_json: bool,
    **reading: Any,
) -> None:
    """Run recorded data through the core; stores nothing, notifies no one."""
    options = read_options(**reading)
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot {plot}: give a file that ends in {', '.join(_PICTURES)}.")
    if speed is not None and (not speed > 0 or compare or plot or as_json):
        raise InputError("--speed must be above 0, and goes without --compare, --plot or --json.")
    unused = ["web", "notify", *(["influxdb"] if files else []), *([] if speed else ["mqtt"])]
    site = _site(path, unused, structure)
    other = _site(compare, [*unused, "influxdb"], structure) if compare else None
    start_ms, end_ms = _period_ms(site, start, end)
    with ExitStack() as stack:
        source = _source(stack, site, files, options)
        if speed:
            replay_output.play_drill(site, path, source, (start_ms, end_ms), speed, drill)
            return
        results = replay_site(site, source, start_ms, end_ms, forecasts=forecast, curves=bool(plot))
        if not any(result.sweeps for result in results.values()):
            raise InputError(
                f"{path}: there are no readings to replay. Give files, or other dates."
            )
        others = replay_site(other, source, start_ms, end_ms, forecasts=forecast) if other else None
    if plot:
        replay_output.draw(site, results, plot)
        note(f"Wrote {plot}")
    (replay_output.as_json if as_json else replay_output.as_text)(site, results, others)


def _site(path: Path, unused: list[str], only: str | None) -> Site:
    site = load_site(path, without=unused)
    if only is None:
        return site
    chosen = tuple(structure for structure in site.structures if structure.id == only)
    if not chosen:
        raise InputError(f"{path}: there is no structure {only!r}. Give a structure's id.")
    return with_only(site, chosen[0])


def _period_ms(site: Site, start: str | None, end: str | None) -> tuple[int | None, int | None]:
    start_ms = parse_time(start, site.zone) if start else None
    end_ms = parse_time(end, site.zone) if end else None
    if end and end_ms is not None:
        end_ms = day_bounds_ms(end_ms, site.zone)[1] if len(end) <= 10 else end_ms + 1
        if start_ms is not None and end_ms <= start_ms:
            raise InputError("--to is before --from. Swap them.")
    return start_ms, end_ms


def _source(stack: ExitStack, site: Site, files: tuple[Path, ...], options: ReadOptions) -> Source:
    if not files:
        return FromStore(stack.enter_context(closing(open_store(site, create=False))))
    records, notes = read_records(site, files, options)
    for text in notes:
        note(text)
    return FromFiles(records)
