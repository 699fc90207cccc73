"""What a protocol supplies so that a request and its reply can be passed on without being translated.

Both are left as they are, but for what ties a turn to its model. In the reply, signatures are wrapped in
envelopes that name the model. In a later request, that model's own are unwrapped, and any other's are
removed. A signature in no envelope did not come through here, and is passed on like any other field.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

from modelwire._core.messages import AssistantMessage, Origin, StopReason
from modelwire._core.value import JsonObject
from modelwire._wire.encode.draft import RequestDraft
from modelwire._wire.relay.envelope import Envelope, author_of, seal, unseal

REPLY_ID_PREFIX = "mw0"
"""Begins the id of each translated reply, so that no server is later told of an id that it never made."""


class NeedsTranslation(Exception):
    """The request cannot go to this model as it is. The message says why."""


def objects_in(holder: JsonObject, field: str) -> list[JsonObject]:
    """Return the objects in a field that should list them. Anything else is for the server to judge."""
    items = holder.get(field)
    return [item for item in items if type(item) is dict] if type(items) is list else []


class RequestEditor(ABC):
    """Edits the body of a draft, for a model of the request's own protocol.

    The body and its list of turns are the draft's own. A turn is shared with other requests, so one that
    needs a change is replaced with a copy.
    """

    passed_headers: ClassVar[tuple[str, ...]] = ()
    """The client's headers that go on to the model's server. None of them may hold a credential."""

    def __init__(self, draft: RequestDraft, *, streams: bool) -> None:
        self.draft = draft
        self.body = draft.body
        self.model = draft.model
        self.streams = streams
        self.has_bare_signatures = False
        """Whether the request holds a signature whose model is not known."""
        self._authors = {author_of(draft.model.origin)}

    def adopt(self, origins: Iterable[Origin]) -> None:
        """Count the turns of other deployments of this model as its own."""
        self._authors.update(map(author_of, origins))

    @abstractmethod
    def edit(self) -> None:
        """Name the model, unwrap its own envelopes, and remove what other models reasoned and signed."""

    @abstractmethod
    def check_abilities(self) -> None:
        """Raise `NeedsTranslation` if the request uses something that the model is known to lack."""

    @abstractmethod
    def asks_for_search(self) -> bool:
        """Whether the request declares the provider's web search."""

    def continues_stored_turns(self) -> bool:
        """Whether the request names earlier turns that the provider has stored, in place of holding them."""
        return False

    def path(self, streaming_path: str) -> str:
        """Return the path to send to, given the one that a streamed request has."""
        return streaming_path

    def open(self, value: Any) -> Envelope | None:
        """Return the envelope that a value is, if it is one."""
        envelope = unseal(value)
        if envelope and not envelope.passed and envelope.summary is None and self.is_own(envelope):
            raise NeedsTranslation("the model's earlier turns were translated")
        return envelope

    def open_signature(self, value: Any) -> Envelope | None:
        """Return the envelope in a signature's field, if it holds one."""
        envelope = self.open(value)
        if value and envelope is None:
            self.has_bare_signatures = True
        return envelope

    def is_own(self, envelope: Envelope) -> bool:
        return envelope.author in self._authors

    def note_foreign(self, path: str) -> None:
        self.draft.adjustments.note("thinking_dropped", f"body.{path}", "another model wrote it")


class AlwaysTranslating(RequestEditor):
    """The editor of a protocol whose requests are never passed through."""

    reason: ClassVar[str]

    def edit(self) -> None:
        raise NeedsTranslation(self.reason)

    def check_abilities(self) -> None:
        raise NeedsTranslation(self.reason)

    def asks_for_search(self) -> bool:
        return False


class ReplySoFar(Protocol):
    """What has been read of a reply, up to and including the event that is edited."""

    @property
    def is_bare_text(self) -> bool: ...

    def message(self, stop_reason: StopReason) -> AssistantMessage: ...


class ReplyEditor(ABC):
    """Edits one reply of a model for a client of the same protocol."""

    words: ClassVar[tuple[bytes, ...]]
    """Only an event that holds one of these is parsed and given to `edit_event`."""
    model_field: ClassVar[str | None] = None
    """The field in which every event repeats the model's name."""

    def __init__(self, origin: Origin, reply: ReplySoFar, *, shown_model: str, shows_usage: bool) -> None:
        self.author = author_of(origin)
        self.shown_model = shown_model
        self.shows_usage = shows_usage
        self.reply = reply

    def turn(self) -> AssistantMessage:
        """Return the model's turn as far as it has been read."""
        return self.reply.message("aborted")

    def words_for(self, data: bytes) -> tuple[bytes, ...]:
        """Return those of `words` that matter in the next events, which `data` holds."""
        return self.words

    def is_routine(self, frame: bytes) -> bool:
        """Whether an event that has just been read surely needs no edit but to its `model_field`."""
        return False

    @abstractmethod
    def edit_event(self, event: JsonObject) -> list[JsonObject]:
        """Return the events to send in place of one. It may be edited in place."""

    @abstractmethod
    def edit_document(self, document: JsonObject) -> None:
        """Edit a reply that is not streamed."""

    def is_opening(self, event: JsonObject) -> bool:
        """Whether an event is one that a stream may have only once, at its start."""
        return False

    def drop_opening(self, event: JsonObject) -> None:  # noqa: B027
        """Learn that the opening event is not sent, because a keep-alive has opened the stream already."""

    def wrap(self, signature: Any) -> str:
        """Return the envelope that stands for a signature, or for the lack of one."""
        return seal(Envelope(self.author, passed=True, signature=signature if type(signature) is str else ""))
