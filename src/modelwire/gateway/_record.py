"""The one record of a finished request, and the log line that is made from it."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import NamedTuple

from modelwire._core.adjustments import Adjustment
from modelwire._core.messages import AssistantMessage
from modelwire._core.support.display import safe_json, shorten
from modelwire._core.usage import Usage
from modelwire._providers.model import Model
from modelwire.gateway._requests.prompt import PromptDigests

OWNER = "owner"
"""The name under which the owner's own key is recorded."""

log = logging.getLogger("modelwire.gateway")
_quoted_name = lru_cache(maxsize=1024)(safe_json)


@dataclass(slots=True)
class Content:
    request: bytes
    reply: AssistantMessage | None = None


class Charge(NamedTuple):
    """What one model used for a request."""

    model: Model
    usage: Usage
    cost: float | None
    estimated: bool


@dataclass(slots=True, kw_only=True)
class RequestRecord:
    """What became of one request. It holds no key, and no prompt or reply unless the owner asked for them."""

    id: str
    """The gateway's own id for the request."""
    started: float
    """When the request arrived, in seconds since 1970."""
    protocol: str
    """The protocol that the client spoke."""
    action: str
    """`reply`, `count_tokens` or `list_models`."""
    caller: str | None = None
    """The name of the key, or None if the request had no valid one."""
    asked_for: str | None = None
    """The model name in the request. This is the client's own text."""
    route: str | None = None
    """The name or pattern of the route that matched, if one did."""
    model: Model | None = None
    """The last model that was tried."""
    translated: bool = False
    """Whether the request was translated, and not passed through."""
    failed_models: list[tuple[Model, str]] = field(default_factory=list)
    """The models that were given up for the route's next one, each with its kind of error."""
    status: int | None = None
    """The HTTP status, or None if the client left before there was one."""
    outcome: str = "cancelled"
    """The reply's stop reason, `ok` for any other answer, `error` or `cancelled`."""
    error: str | None = None
    """The kind of error. Its message is not kept, since a server may quote the prompt in it."""
    usage: Usage | None = None
    """The token counts of all the models that were tried, if there are any."""
    cost: float | None = None
    """In US dollars, or None if it is not known."""
    charges: dict[int, Charge] = field(default_factory=dict, repr=False)
    """Each model's part of `usage` and `cost`, by the number of models that had failed before it."""
    estimated: bool = False
    """Whether the server's last count never came, so that `usage` and `cost` are the gateway's estimate."""
    adjustments: tuple[Adjustment, ...] = ()
    """The ways in which the upstream request differs from the client's."""
    first_output_seconds: float | None = None
    """The time until the model's first output, or None if there was none."""
    seconds: float = 0
    """The time that the whole request took."""
    conversation: str | None = None
    """A fingerprint that the requests of one conversation share."""
    digests: PromptDigests | None = field(default=None, repr=False)
    """Hashes of the parts of the prompt, which show where a request missed the prompt cache."""
    content: Content | None = field(default=None, repr=False)
    """The prompt and the reply, only if the owner asked for them to be kept."""

    def charge(self, usage: Usage, cost: float | None, *, estimated: bool) -> None:
        """Add what `model` used. A model that failed half way is paid for, as well as the next."""
        assert self.model is not None
        own = Charge(self.model, usage, cost, estimated)
        attempt = len(self.failed_models)
        if attempt in self.charges:  # It was asked again in another way.
            own = _added(self.charges[attempt], own)
        self.charges[attempt] = own
        _, self.usage, self.cost, self.estimated = reduce(_added, self.charges.values())

    def __str__(self) -> str:
        fields = [f"{self.status or '-'} {self.outcome}", self.protocol]
        if self.error:
            fields.append(f"error={self.error}")
        if self.action != "reply":
            fields.append(self.action)
        if self.caller and self.caller != OWNER:
            fields.append(f"key={_quoted_name(self.caller)}")
        if self.route:
            fields.append(f"route={self.route}")
        elif self.asked_for:
            fields.append(f"asked_for={safe_json(shorten(self.asked_for, 80))}")
        fields += [f"failed={model}:{kind}" for model, kind in self.failed_models]
        if self.model:
            fields.append(f"model={self.model} {'translated' if self.translated else 'passed'}")
        if usage := self.usage:
            fields.append(
                f"in={usage.input_tokens} cached={usage.cache_read_tokens} out={usage.output_tokens}"
            )
            fields.append("cost=unknown" if self.cost is None else f"cost=${self.cost:.6f}")
            if self.estimated:
                fields.append("estimated")
        if self.first_output_seconds is not None:
            fields.append(f"first={self.first_output_seconds:.2f}s")
        fields.append(f"time={self.seconds:.2f}s")
        if self.adjustments:
            kinds = Counter(adjustment.kind for adjustment in self.adjustments)
            fields.append("adjusted=" + ",".join(f"{kind}:{count}" for kind, count in kinds.items()))
        return " ".join(fields)


def _added(first: Charge, second: Charge) -> Charge:
    cost = None if first.cost is None or second.cost is None else first.cost + second.cost
    return Charge(second.model, first.usage + second.usage, cost, first.estimated or second.estimated)
