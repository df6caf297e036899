"""Run the checks that a machine's roles call for, side by side."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from settlewatch.admin.doctor import machine
from settlewatch.admin.doctor.broker import check_broker
from settlewatch.admin.doctor.findings import Finding
from settlewatch.admin.doctor.processes import check_processes
from settlewatch.config.roles import unused_tables
from settlewatch.config.site import Site
from settlewatch.domain.errors import SettlewatchError
lazy from settlewatch.admin.doctor.channels import check_channels
lazy from settlewatch.admin.doctor.database import check_database

type Check = Callable[[Site], Iterator[Finding]]


def examine(site: Site, roles: Collection[str], wait_s: float) -> list[Finding]:
    unused = unused_tables(roles)
    checks: dict[str, Check] = {}
    if "gateway" in roles:
        checks["port"] = machine.check_ports
    if "mqtt" not in unused:
        checks["broker"] = partial(check_broker, wait_s=wait_s)
    if "influxdb" not in unused:  # imported late: a gateway's board has no room for these
        checks["database"] = partial(check_database, wait_s=wait_s)
    checks |= {"clock": machine.check_clock, "disk": machine.check_disk}
    if "notify" not in unused:
        checks["channel"] = partial(check_channels, wait_s=wait_s)
    if "web" in roles:
        checks["page"] = machine.check_page
    checks["process"] = check_processes
    with ThreadPoolExecutor(len(checks)) as pool:
        results = pool.map(partial(_findings, site), checks, checks.values())
        return [finding for findings in results for finding in findings]


def _findings(site: Site, name: str, check: Check) -> list[Finding]:
    """One check's failure must not hide the others."""
    try:
        return list(check(site))
    except SettlewatchError as error:
        return [Finding(name, "failed", str(error))]
    except OSError as error:
        return [Finding(name, "failed", f"{error}. Check the owner and rights of data_dir.")]
