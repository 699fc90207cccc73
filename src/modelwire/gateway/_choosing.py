"""Choosing among a route's models: which is asked first, which failures lead on, and which cool one down.

The deployments of a group are ranked by a hash of their name and the conversation (rendezvous hashing). So
every worker and node ranks them alike with no shared state, and when one is lost only its conversations move.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2s
from time import monotonic

from modelwire._core.messages import Origin
from modelwire._core.model_errors import InvalidRequestError, ModelError
from modelwire._providers.model import Model
from modelwire.gateway._record import log
from modelwire.gateway._routes import Route

FIRST_COOLDOWN = 5.0
LONGEST_COOLDOWN = 60.0

_ABOUT_THE_REPLY = ("invalid_tool_arguments", "empty_response")
_ABOUT_THE_ACCOUNT = (401, 402, 429)


@dataclass(slots=True)
class _Cooldown:
    seconds: float
    until: float
    is_on_trial: bool = False


class Health:
    """What one worker has seen of the models' failures."""

    def __init__(self) -> None:
        self._cooling: dict[Model, _Cooldown] = {}
        self._last_failed_for: dict[Model, str | None] = {}

    def is_ready(self, model: Model) -> bool:
        """Whether a model should be asked. After a cooldown, one request tries it while the others wait."""
        cooldown = self._cooling.get(model) if self._cooling else None
        if cooldown is None:
            return True
        if monotonic() < cooldown.until:
            return False
        cooldown.until, cooldown.is_on_trial = monotonic() + cooldown.seconds, True
        return True

    def note_working(self, model: Model) -> None:
        if self._cooling or self._last_failed_for:
            self._cooling.pop(model, None)
            self._last_failed_for.pop(model, None)

    def suspect(self, model: Model, error: ModelError, caller: str | None) -> None:
        """Note a failure that the request may have caused. It counts if the last was another key's."""
        if self._last_failed_for.setdefault(model, caller) != caller:
            self.cool(model, error)

    def cool(self, model: Model, error: ModelError) -> None:
        last = self._cooling.get(model)
        if last and not last.is_on_trial:  # Requests that were already on their way say nothing new.
            return
        seconds = min(error.retry_after or (2 * last.seconds if last else FIRST_COOLDOWN), LONGEST_COOLDOWN)
        self._cooling[model] = _Cooldown(seconds, monotonic() + seconds)
        log.warning("%s failed (%s), and is asked last for %g s", model, error.kind, seconds)


class Choice:
    """One request's way through a route. Iterate over it for the models to try, and report on each."""

    def __init__(self, route: Route, health: Health, conversation: str | None, caller: str | None) -> None:
        self._route = route
        self._health = health
        self._conversation = conversation or ""
        self._caller = caller
        self._doubts: list[tuple[Model, ModelError]] = []

    def __iter__(self) -> Iterator[Model]:
        """Yield the models that are ready, and then, as a last resort, those that are cooling down."""
        cooling = []
        for group in self._route.groups:
            for model in ranked(group, self._conversation) if len(group) > 1 else group:
                if self._health.is_ready(model):
                    yield model
                else:
                    cooling.append(model)
        yield from cooling

    def is_first_choice(self, model: Model) -> bool:
        """Whether a model is at one of the providers that the route's clients expect to reach."""
        firsts = self._route.groups[0]
        return model is firsts[0] or any(model.provider.name == first.provider.name for first in firsts)

    def twins_of(self, model: Model) -> frozenset[Origin]:
        """Return the other deployments of this very model, whose signatures it can take."""
        if not self._route.is_balanced:
            return frozenset()
        return frozenset(other.origin for other in self._deployments_of(model) if other is not model)

    def answered(self, model: Model) -> None:
        """Note that a model has taken the request, which shows that it was not to blame for some failures."""
        for failed, error in self._doubts:
            if error.kind == "connection" or model in self._deployments_of(failed):
                self._health.cool(failed, error)
        self._doubts.clear()
        self._health.note_working(model)

    def failed(self, model: Model, error: ModelError) -> None:
        if len(self._route.models) == 1:
            return
        if _is_about_the_request(error):
            self._health.note_working(model)
        elif error.kind == "overloaded" or error.status == 401 or error.code == "connect":
            self._health.cool(model, error)  # No request can cause these.
        else:
            self._health.suspect(model, error, self._caller)
            self._doubts.append((model, error))

    def _deployments_of(self, model: Model) -> list[Model]:
        groups = [group for group in self._route.groups if len(group) > 1 and model in group]
        return [other for group in groups for other in group if _identity(other) == _identity(model)]


def ranked(group: Sequence[Model], conversation: str) -> list[Model]:
    """Return a group's deployments in one conversation's order of preference."""
    seen: Counter[str] = Counter()
    scores = []
    for model in group:
        name = str(model)
        seen[name] += 1  # Models that differ only in their key have one name.
        scores.append(blake2s(f"{conversation} {seen[name]} {name}".encode(errors="replace")).digest())
    return [group[position] for position in sorted(range(len(group)), key=scores.__getitem__)]


def is_upstreams_fault(error: ModelError) -> bool:
    """Whether another model may well succeed. A request that is itself wrong or too long goes no further."""
    return not isinstance(error, InvalidRequestError) or error.status == 404


def _is_about_the_request(error: ModelError) -> bool:
    if isinstance(error, InvalidRequestError) or error.kind in _ABOUT_THE_REPLY:
        return True
    return 400 <= (error.status or 0) < 500 and error.status not in _ABOUT_THE_ACCOUNT


def _identity(model: Model) -> tuple[str, str]:
    return model.provider.protocol, model.base_model or model.id
