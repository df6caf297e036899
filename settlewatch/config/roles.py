"""The service's roles, and which tables of the site file each of them needs."""

from collections.abc import Collection, Sequence

from settlewatch.domain.errors import InputError

ROLES = ("gateway", "ingest", "workers", "web")

# The roles that use each table with secrets in it.
_USERS = {
    "mqtt": {"gateway", "ingest", "workers"},
    "influxdb": {"ingest", "workers", "web"},
    "web": {"workers", "web"},
    "notify": {"workers"},
    "workers": {"workers"},
}


def parse_roles(texts: Sequence[str]) -> list[str]:
    asked = {role.strip().lower() for text in texts for role in text.split(",")} or set(ROLES)
    if unknown := sorted(asked - set(ROLES)):
        raise InputError(f"--role: there is no role {unknown[0]!r}. Use any of {','.join(ROLES)}.")
    return [role for role in ROLES if role in asked]


def unused_tables(roles: Collection[str]) -> list[str]:
    return [table for table, users in _USERS.items() if users.isdisjoint(roles)]
