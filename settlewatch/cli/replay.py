"""`settlewatch replay`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import JsonOption, SiteArgument, new_app, note
from settlewatch.cli.reading import reads_files
from settlewatch.domain.errors import InputError
from settlewatch.recorded.options import ReadOptions
lazy from settlewatch.cli import replay_output
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.site import Site
lazy from settlewatch.config.subset import with_only
lazy from settlewatch.domain.times import day_bounds_ms, parse_time
lazy from settlewatch.engine.replay import replay_site
lazy from settlewatch.engine.sources import FromFiles, Source
lazy from settlewatch.recorded.matching import read_records
lazy from settlewatch.store.open import open_store
lazy from settlewatch.store.windows import FromStore

app = new_app()

_PICTURES = (".png", ".svg", ".pdf")


@app.command()
@reads_files
def replay(
    path: SiteArgument,
    options: ReadOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Default: the site's store.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Show from this time on.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="Stop here; a date is included.")
    ] = None,
    structure: Annotated[str | None, typer.Option(metavar="ID", help="Only this one.")] = None,
    forecast: Annotated[bool, typer.Option(help="Forecast as the service would.")] = True,
    compare: Annotated[
        Path | None, typer.Option(metavar="OTHER_SITE", help="Show what its limits would change.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the timeline: .png, .svg or .pdf.")
    ] = None,
    speed: Annotated[
        float | None, typer.Option(help="Play into the broker as a drill, this many times as fast.")
    ] = None,
    drill: Annotated[str, typer.Option(metavar="NAME", help="The drill for --speed.")] = "1",
    as_json: JsonOption = False,
) -> None:
    """Run recorded data through the core; stores nothing, notifies no one."""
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


def _source(stack: ExitStack, site: Site, files: list[Path] | None, options: ReadOptions) -> Source:
    if not files:
        return FromStore(stack.enter_context(closing(open_store(site, create=False))))
    records, notes = read_records(site, files, options)
    for text in notes:
        note(text)
    return FromFiles(records)
