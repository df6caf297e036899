"""`settlewatch train`."""

from contextlib import closing
from pathlib import Path
lazy import os

import click
from click import Choice, IntRange, argument, command, option

from settlewatch.cli.shared.options import PATH, SITE_HELP, json_option
from settlewatch.cli.shared.output import note, print_json, print_table
from settlewatch.domain.errors import InputError, require_extra
lazy from settlewatch.config.load import load_site
lazy from settlewatch.forecast.grade.weights import SHIPPED
lazy from settlewatch.store.open import open_store
lazy from settlewatch.workers.training.fine_tuning import Decision, Optimiser, pretrain, tune

PRETRAINING_BUILDINGS = 10_000
CHECKING_BUILDINGS = 80

_HEADLINES = {
    "replaced": "Replaced the weights.",
    "kept": "Kept the weights in use.",
    "too-little-history": "Too little history; nothing was changed.",
}


@command()
@argument("path", metavar="[SITE]", required=False, type=PATH, help=SITE_HELP)
@option("--pretrain", is_flag=True, help="Rebuild the shipped weights, with no site.")
@option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --pretrain: write here instead.",
)
@option(
    "--buildings",
    type=IntRange(1),
    default=24,
    help="The most of the site's buildings to learn from.",
)
@option(
    "--simulated",
    type=IntRange(2, 100_000),
    help=f"How many buildings to simulate: {CHECKING_BUILDINGS}, "
    f"or {PRETRAINING_BUILDINGS} with --pretrain.",
)
@option("--optimiser", type=Choice(["adam", "adagrad"]), default="adam")
@json_option
def app(
    path: Path | None,
    pretrain: bool,
    output: Path | None,
    buildings: int,
    simulated: int | None,
    optimiser: Optimiser,
    as_json: bool,
) -> None:
    """Fine-tune the attention LSTM that warns of the coming grade, on a site's stored history.

    It is pretrained on simulated buildings. New weights replace those in use only if they
    validate better. The model never changes a grade.
    """
    if pretrain == (path is not None):
        raise InputError("Give either a site file, to fine-tune, or --pretrain.")
    if output and not pretrain:
        raise InputError("--output is only for --pretrain. A site's weights go in its data_dir.")
    if path is None:
        _pretrain(output, simulated or PRETRAINING_BUILDINGS, optimiser, as_json)
        return
    site = load_site(path, without=("mqtt", "notify", "report", "web"))
    require_extra("lstm", "torch")
    with closing(open_store(site, create=False)) as store:
        decision = tune(
            site,
            store,
            buildings=buildings,
            simulated=simulated or CHECKING_BUILDINGS,
            optimiser=optimiser,
            progress=note,
        )
    if as_json:
        print_json(decision)
    else:
        _show(decision)


def _pretrain(output: Path | None, buildings: int, optimiser: Optimiser, as_json: bool) -> None:
    path = output or SHIPPED
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is not a folder that can be written. Change --output.")
    if not output and buildings < PRETRAINING_BUILDINGS:
        raise InputError(
            f"The shipped weights need {PRETRAINING_BUILDINGS} simulated buildings or more. "
            "For a smaller trial, add --output FILE."
        )
    require_extra("lstm", "torch")
    days = pretrain(path, buildings, optimiser, note)
    if as_json:
        print_json({"path": str(path), "simulated_buildings": buildings, "days": days})
    else:
        print(f"Wrote {path}, trained on {days:,} days of {buildings} simulated buildings.")


def _show(decision: Decision) -> None:
    print(_HEADLINES[decision.outcome], decision.reason)
    if decision.site and decision.simulated:
        own = f"the site, from {decision.validated_from}"
        rows = [
            (own, "in use", decision.site.before),
            (own, "new", decision.site.after),
            ("simulated buildings", "shipped", decision.simulated.before),
            ("simulated buildings", "new", decision.simulated.after),
        ]
        print_table(
            ["validated on", "weights", "log loss", "rises in 7 days", "missed", "false"],
            (
                [on, name, f"{s.log_loss:.4f}", *map(str, (s.rises, s.missed_rises, s.false_rises))]
                for on, name, s in rows
            ),
        )
    if decision.path:
        print(f"In use: {decision.path}, pretrained on simulated buildings and fine-tuned here.")
    else:
        print("In use: the shipped weights, trained on simulated buildings.")
