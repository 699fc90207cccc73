"""Keeping one request within its key's limits."""

from modelwire._core.messages import AssistantMessage
from modelwire._core.support.display import shorten
from modelwire._wire.encode.request import Request
from modelwire.gateway._keys.account import Account
from modelwire.gateway._keys.directory import KeyDirectory
from modelwire.gateway._keys.ledger import Ledger
from modelwire.gateway._keys.pricing import cautious_cost, most_cost
from modelwire.gateway._keys.table import Key
from modelwire.gateway._keys.tool_models import models_named_by_tools
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._routes import RouteTable


class NoPrice(Exception):
    """A key with a budget cannot use this model. The route's next one may do."""


class KeyMeter:
    """Each time that the request is sent to a model, `reserve` comes before and `release` after."""

    def __init__(self, key: Key, directory: KeyDirectory, ledger: Ledger, routes: RouteTable) -> None:
        self.key = key
        self._directory = directory
        self._routes = routes
        self._ledger = ledger
        self._account: Account = ledger.account_of(key)
        self._reserved = 0.0

    @property
    def has_reservation(self) -> bool:
        """Whether part of a budget is set aside for the request."""
        return self._reserved > 0

    async def admit(self) -> None:
        """Check that the key is in force and count the request against its rate limit, or raise."""
        self._check_state()
        if self.key.rate_limit is not None:
            try:
                await self._account.admit(self.key)
            finally:
                self._ledger.watch(self._account)

    async def renew(self) -> None:
        """Check the key again after a wait, since it may have been changed or revoked meanwhile."""
        if not self._directory.is_current(self.key):
            self.key = await self._directory.latest(self.key)
        self._check_state()

    def check_route(self, route: str) -> None:
        if not self.key.may_use(route):
            allowed = ", ".join(self.key.routes or ())
            raise Refusal("forbidden", f"This key may not use the route {route}. Its routes are: {allowed}.")

    async def reserve(self, request: Request) -> None:
        """Check that the key may send a request and make room for it in the budget, or raise."""
        await self.renew()
        self._check_tools(request)
        self._account = self._ledger.account_of(self.key)  # A new month may have begun.
        if self.key.budget is None:
            return
        dollars = most_cost(request)
        if dollars is None:
            raise NoPrice(
                f"This key has a budget, and the gateway knows no price for {request.model}, or for the tier"
                " asked of it. The gateway's owner can give one under `prices` in the model's profile."
            )
        if dollars:
            try:
                await self._account.reserve(self.key, dollars)
            finally:
                self._ledger.watch(self._account)
            self._reserved = dollars
            await self.renew()  # It may have queued behind other requests.

    def charge(self, request: Request, turn: AssistantMessage, cost: float | None) -> None:
        """Charge the key. Tokens whose exact price is not known are charged at the dearest that is."""
        self._settle(cautious_cost(request, turn) if cost is None else cost)

    def release(self) -> None:
        """Give up the reservation, if no charge has taken its place."""
        if self._reserved:
            self._settle(0.0)

    def _check_state(self) -> None:
        state = self.key.state
        if state == "revoked":
            raise Refusal("auth", "This key has been revoked.")
        if state == "expired":
            raise Refusal("auth", "This key has expired.")

    def _check_tools(self, request: Request) -> None:
        """Refuse a tool that would run a model which none of the key's routes has at this provider."""
        provider = request.model.provider.name
        for name in models_named_by_tools(request):
            usable = (
                model for route in self._routes if self.key.may_use(route.name) for model in route.models
            )
            if not any((model.provider.name, model.id) == (provider, name) for model in usable):
                message = (
                    f"A tool names the model {shorten(name, 80)!r}, which is in none of this key's routes."
                )
                raise Refusal("forbidden", message)

    def _settle(self, cost: float) -> None:
        self._account.settle(self._reserved, cost)
        self._reserved = 0.0
        self._ledger.watch(self._account)
