"""`settlewatch doctor`."""

import sys
from pathlib import Path

from click import command, option

from settlewatch.cli.shared.options import json_option, site_argument
from settlewatch.cli.shared.output import print_json
from settlewatch.domain.times import Duration
lazy from settlewatch.admin.doctor.checkup import examine
lazy from settlewatch.admin.doctor.processes import check_alive
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.roles import parse_roles, unused_tables


@command()
@site_argument
@option(
    "--role",
    multiple=True,
    help="This machine's roles, of gateway,ingest,workers,web. Default: all.",
)
@option("--wait", default="5s", help="How long a broker or channel may take.")
@option("--alive", metavar="NAME", help="Check only that this process runs, and has not stalled.")
@json_option
def app(path: Path, role: tuple[str, ...], wait: str, alive: str | None, as_json: bool) -> None:
    """Check port, broker, database, clock, disk and channels, and name each remedy.

    The service may be running. Nobody is notified. The exit status is 1 if a check fails.
    """
    if alive is not None:
        findings = [check_alive(load_site(path, without=unused_tables(())), alive)]
    else:
        roles, wait_s = parse_roles(role), max(Duration(wait).seconds, 0.1)
        findings = examine(load_site(path, without=unused_tables(roles)), roles, wait_s)
    failed = any(finding.result == "failed" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "checks": findings})
    else:
        for finding in findings:
            result = "FAILED" if finding.result == "failed" else finding.result
            print(f"{result:<8} {finding.check:<9} {finding.detail}")
    sys.exit(int(failed))
