"""How an operation is declared, once, for the router and for the OpenAPI document."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.config.web import User
from settlewatch.domain.health import Health
from settlewatch.i18n import KnownLanguage
from settlewatch.store.base import Store
from settlewatch.views.wording import Wording


class Query(Struct, kw_only=True, forbid_unknown_fields=True):
    lang: KnownLanguage | None = None


class Anything(Struct):
    """Mail, chat and uptime programs add parameters of their own to an address."""


class Problem(Struct):
    error: str


@dataclass(frozen=True)
class Call:
    """One request, after its checks."""

    site: Site
    store: Store
    health: Health
    now_ms: int
    wording: Wording
    user: User | None
    addressed: Structure | None  # by the {id} in the path

    @property
    def structure(self) -> Structure:
        assert self.addressed, "the path has no {id}"
        return self.addressed

    @property
    def may_view(self) -> bool:
        return self.user is not None or not self.site.web.users

    @property
    def may_operate(self) -> bool:
        return self.user.role == "operator" if self.user else self.may_view


@dataclass(frozen=True)
class Operation:
    """`handler(call, arguments)` is annotated with the type of its query or body, and its result.

    A result that is not a Struct is a ready response of one of the `media_types`.
    """

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[[Call, Any], Any]
    open_to: Literal["anyone", "viewer", "operator"] = "viewer"
    media_types: tuple[str, ...] = ()
