"""`settlewatch status`."""

from contextlib import closing
from pathlib import Path

from click import command

from settlewatch.cli.shared.options import json_option, site_argument
from settlewatch.cli.shared.output import print_json, print_table, when
lazy from settlewatch.cli.shared.printing import print_alarms, print_status
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.site import Site
lazy from settlewatch.engine.json_output import alarm_documents, structure_document
lazy from settlewatch.ingest.spool.summary import local_summary
lazy from settlewatch.store.open import open_store
lazy from settlewatch.workers.status import Current, current

_MOST_IN_DETAIL = 5


@command()
@site_argument
@json_option
def app(path: Path, as_json: bool) -> None:
    """Show the current state, whether or not the service is running."""
    site = load_site(path, without=("mqtt", "web", "notify"))
    with closing(open_store(site, create=False)) as store:
        state = current(site, store)
    pipeline = local_summary(site)
    if not as_json:
        _print(site, state, pipeline)
        return
    alarms = [*(a for each in state.structures.values() for a in each.alarms), *state.site.alarms]
    print_json(
        {
            "structures": [structure_document(site, each) for each in state.structures.values()],
            "alarms": [event for alarm in alarms for event in alarm_documents(site, alarm)],
            "workers_running": state.running,
            "pipeline": pipeline,
            "off": state.site.off,
        }
    )


def _print(site: Site, state: Current, pipeline: dict[str, int | None]) -> None:
    if len(site.structures) > _MOST_IN_DETAIL:
        assessments = sorted(
            (each.assessment for each in state.structures.values()),
            key=lambda each: (-(each.grade or 0), each.trigger == "green"),
        )
        print_table(
            ["structure", "grade", "trigger", "data", "last reading"],
            (
                [a.structure, str(a.grade or ""), a.trigger, a.data, when(site, a.reading_ms)]
                for a in assessments
            ),
        )
    for structure in site.structures:
        if len(site.structures) <= _MOST_IN_DETAIL:
            print_status(site, structure, state.structures[structure.id])
            print()
        print_alarms(site, state.structures[structure.id].alarms)
    print_alarms(site, state.site.alarms)
    print("Workers: running" if state.running else "Workers: NOT RUNNING, so nobody is being told")
    figures = (f"{name.replace('_', ' ')} {value}" for name, value in pipeline.items() if value)
    print(f"On this machine: {', '.join(figures) or 'nothing waiting or set aside'}")
    for feature, why in state.site.off.items():
        print(f"Off: {feature} ({why})")
    print("Grades are screening results, not appraisals.")
