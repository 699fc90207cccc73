"""Each image and file is sent as it is, converted, or replaced by text."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from modelwire._core.adjustments import BEFORE_A_NAME
from modelwire._core.blocks import Block, Text
from modelwire._core.errors import ConfigurationError
from modelwire._core.media import SVG, File, Image, Media, base64_length, text_in, with_true_type
from modelwire._core.messages import MediaDescription, MediaRefusal, Message
from modelwire._core.support.redaction import redact_url
from modelwire._projection.context import AssistantTurn, CallWithResult, Context, UserTurn
from modelwire._projection.media.images import ImageError, ImageLimits, fit_image, header_of
from modelwire._projection.media.room import MediaRoom, batch_around

Holder = UserTurn | AssistantTurn | CallWithResult

_LABEL_LENGTH = 200
_SMALLEST_SHARE = 64 * 1024
"""Images are not shrunk below this many bytes to make room for each other."""
_OVER_BUDGET = "the request's media budget is spent"


class UnsendableMediaError(ConfigurationError):
    """An attachment of the last user message cannot be sent to the model."""

    @property
    def problem(self) -> str:
        """What is wrong and what any user can do, without the option that only a program can pass."""
        return f"{self.args[0]}."

    def __str__(self) -> str:
        return f'{self.args[0]}, or pass unsupported_media="placeholder"'


@dataclass(slots=True, eq=False)
class _Slot:
    """One attachment, and its place in a turn or a tool result."""

    holder: Holder
    blocks: list[Block]
    index: int
    media: Media
    """As the history has it, but under the type that its bytes show."""


def fit_attachments(context: Context, messages: Sequence[Message]) -> None:
    """Fit or replace every image and file."""
    _Fitter(context, messages).fit(_find_slots(context))


def _find_slots(context: Context) -> list[_Slot]:
    holders: list[Holder] = []
    for turn in context.turns:
        if type(turn) is UserTurn:
            holders.append(turn)
        elif type(turn) is AssistantTurn:
            holders.append(turn)
            holders += turn.answers
    slots = []
    for holder in holders:
        for block in holder.blocks:
            if type(block) is not Text and isinstance(block, Media):
                slots += _slots_of(holder)
                break
    return slots


def _slots_of(holder: Holder) -> list[_Slot]:
    blocks = holder.blocks = list(holder.blocks)
    return [
        _Slot(holder, blocks, index, with_true_type(block))
        for index, block in enumerate(blocks)
        if isinstance(block, Media)
    ]


class _Fitter:
    """The work on one request's attachments."""

    def __init__(self, context: Context, messages: Sequence[Message]) -> None:
        self.context = context
        self.switches = context.model.switches
        self.descriptions = {
            message.digest: (position, message.text)
            for position, message in enumerate(messages)
            if isinstance(message, MediaDescription)
        }
        origin = context.model.origin
        self.refusals = {
            message.digest: (position, message.reason)
            for position, message in enumerate(messages)
            if isinstance(message, MediaRefusal) and message.origin == origin
        }
        typed = [turn for turn in context.turns if type(turn) is UserTurn and turn.typed]
        replies = [turn for turn in context.turns if type(turn) is AssistantTurn]
        is_last = bool(typed) and (not replies or replies[-1].position < typed[-1].position)
        self.reply_positions = [turn.position for turn in replies]
        self.typed_positions = [turn.position for turn in typed]
        self.latest_user_turn = typed[-1] if typed else None
        may_raise = context.options.get("unsupported_media") != "placeholder"
        self.strict_turn = self.latest_user_turn if may_raise and is_last else None
        """The turn whose attachments must be sent, because the user is asking about them now."""

    def fit(self, slots: list[_Slot]) -> None:
        sendable = []
        for slot in slots:
            if reason := self._find_obstacle(slot) or self._find_refusal(slot):
                self._replace(slot, reason)
            else:
                sendable.append(slot)
        if sendable:
            self._fill_budget(sendable)

    def _find_obstacle(self, slot: _Slot) -> str | None:
        """Return why an attachment cannot be sent, however it is converted."""
        media, model = slot.media, self.context.model
        if isinstance(slot.holder, AssistantTurn):
            return "an assistant turn cannot hold media"
        if isinstance(media, Image):
            if not model.images:
                return "the model takes no images"
            kind = media.media_type
            cannot_convert = kind == SVG or (media.url and kind.startswith("image/"))
            if cannot_convert and kind not in self.switches.image_types:
                return f"the server takes no {kind}"
        elif media.media_type.startswith("audio/") and self.switches.supports_audio is not None:
            if not self.switches.supports_audio:
                return "the model takes no audio"
        elif not model.files:
            return "the model takes no files"
        if media.file_id and (
            media.provider not in (None, model.provider.name)
            or media.protocol not in (None, model.provider.protocol)
        ):
            return "it was uploaded to another provider"
        if not (media.data or media.url or media.file_id):
            return "it is empty"
        return None if self.context.dialect.supports_media(media) else "the protocol cannot carry it"

    def _find_refusal(self, slot: _Slot) -> str | None:
        """Return the server's own reason if it has refused an attachment. A later copy is tried afresh."""
        if not self.refusals or slot.media.digest not in self.refusals:
            return None
        position, reason = self.refusals[slot.media.digest]
        if position < slot.holder.position:
            return None
        self.context.rewritten_by(position)
        return f"the server refused it ({reason})"

    def _fill_budget(self, slots: list[_Slot]) -> None:
        """Serve the latest user message first, then the rest from the newest until the budget is spent."""
        limits = self._image_limits(slots)
        shares = self._shares(slots)

        def convert(slot: _Slot) -> tuple[Media, str | None]:
            share = shares.get(id(slot.holder))
            return _convert(slot.media, _within(limits, share) if share else limits)

        latest = [slot for slot in slots if slot.holder is self.latest_user_turn]
        others = [slot for slot in slots if slot.holder is not self.latest_user_turn]
        room = MediaRoom(self.switches)
        served: dict[_Slot, tuple[Media, str | None]] = {}
        for slot in (*latest, *reversed(others)):
            try:
                media, explanation = convert(slot) if room.has_place(slot.media) else (slot.media, None)
            except ImageError as error:
                self._replace(slot, str(error))
                continue
            if room.take(media):
                served[slot] = media, explanation
            elif slot.holder is self.latest_user_turn or room.refuses_only(media):
                self._evict(slot, slots[-1])
            else:
                # What is older goes too, so that nothing comes back on a later turn.
                last, cause = self._end_of_batch(slots, slot, convert)
                for old in others[: others.index(last) + 1]:
                    served.pop(old, None)
                    if isinstance(old.blocks[old.index], Media):
                        self._evict(old, cause)
                break
        for slot, (media, explanation) in served.items():
            self._send(slot, media, explanation)

    def _end_of_batch(
        self, slots: list[_Slot], first_over: _Slot, convert: Callable[[_Slot], tuple[Media, str | None]]
    ) -> tuple[_Slot, _Slot]:
        """Return the newest attachment to leave out, and the one whose arrival made that necessary.

        Leaving out one on each turn would change the start of every request, and no cache would hold.
        So the rest of a batch goes with `first_over`, provided that the model had seen all of it.
        """
        span = batch_around([slot.media for slot in slots], slots.index(first_over), self.switches)
        last = [slot for slot in slots[span] if slot.holder is not self.latest_user_turn][-1]
        pinned = [slot for slot in slots[: span.start] if slot.holder is self.latest_user_turn]
        room = MediaRoom(self.switches)
        cause = slots[-1]
        for slot in (*pinned, *slots[span.start :]):
            with suppress(ImageError):
                media = convert(slot)[0]
                if not room.take(media) and not room.refuses_only(media):
                    cause = slot
                    break
        was_seen = any(last.holder.position < reply < cause.holder.position for reply in self.reply_positions)
        return (last, cause) if was_seen else (first_over, slots[-1])

    def _image_limits(self, slots: list[_Slot]) -> ImageLimits:
        switches = self.switches
        side = switches.image_side
        if switches.image_side_when_many:
            most, smaller_side = switches.image_side_when_many
            images = [slot for slot in slots if isinstance(slot.media, Image)]
            if min(len(images), switches.media_count) > most:
                side = smaller_side
                if any(_is_longer_than(slot.media, side) for slot in images[:most]):
                    self.context.rewritten_by(images[most].holder.position)
        types = tuple(switches.image_types)
        return ImageLimits(
            types, switches.image_bytes, side, switches.image_pixels, switches.image_least_side
        )

    def _shares(self, slots: list[_Slot]) -> dict[int, int]:
        """Return the bytes that each image may have, for each message that alone is over the budget.

        A share depends only on its own message, so later turns do not change it.
        """
        budget = self.switches.media_budget
        if sum(base64_length(slot.media.data) for slot in slots) <= budget:
            return {}
        by_holder: dict[int, list[Media]] = {}
        for slot in slots:
            by_holder.setdefault(id(slot.holder), []).append(slot.media)
        shares = {}
        for key, attachments in by_holder.items():
            images = [base64_length(media.data) for media in attachments if isinstance(media, Image)]
            files = sum(base64_length(media.data) for media in attachments if not isinstance(media, Image))
            if images and sum(images) + files > budget:
                shares[key] = max((budget - files) // len(images), _SMALLEST_SHARE)
        return shares

    def _send(self, slot: _Slot, media: Media, explanation: str | None) -> None:
        original = slot.blocks[slot.index]
        assert isinstance(original, Media)
        if explanation is None and media is not original:
            explanation = (
                f"is sent as the {type(media).__name__.lower()} that its bytes show, {media.media_type}"
            )
        if explanation:
            self._note("media_converted", slot, original, explanation)
        in_result = isinstance(slot.holder, CallWithResult)
        if isinstance(media, Image) and media.detail and not self.context.dialect.takes_detail(in_result):
            self._note("option_dropped", slot, media, "has no place for its detail, so the server chooses")
            media = replace(media, detail=None)
        assert isinstance(media, Image | File)
        slot.blocks[slot.index] = media

    def _evict(self, slot: _Slot, cause: _Slot) -> None:
        """Replace an attachment for which there has been no room since `cause` arrived."""
        switches = self.switches
        reason = _OVER_BUDGET
        if slot.holder is self.strict_turn:
            reason = (
                f"one request holds at most {switches.media_count} attachments (media_count)"
                f" of {switches.media_budget:,} bytes in base64 (media_budget)"
            )
            if switches.file_count:
                reason += f", and at most {switches.file_count} files (file_count)"
        self._replace(slot, reason)
        self.context.rewritten_by(cause.holder.position)
        if isinstance(slot.holder, UserTurn) and slot.holder.typed:
            # It was served first until the user wrote again.
            later = (position for position in self.typed_positions if position > slot.holder.position)
            self.context.rewritten_by(next(later, -1))

    def _replace(self, slot: _Slot, reason: str) -> None:
        """Put the file's own text, its description or a placeholder in its place."""
        label = _label(slot.media)
        described = self.descriptions.get(slot.media.digest) if self.descriptions else None
        if (content := text_in(slot.media)) is not None:
            text, outcome = f"[{label}]\n{content}", "is sent as text"
        elif described:
            position, description = described
            text, outcome = f"[{label}, described: {description}]", "is sent as its description"
            if position > slot.holder.position:
                self.context.rewritten_by(position)
        elif slot.holder is self.strict_turn:
            raise UnsendableMediaError(
                f"{label} in the last message cannot be sent to {self.context.model}: {reason}."
                " Send it in another form or to another model"
            )
        else:
            text, outcome = f"[{label} is not shown]", "is replaced by a placeholder"
        slot.blocks[slot.index] = Text(text)
        self._note("media_replaced", slot, slot.media, f"{outcome}: {reason}")

    def _note(self, kind: str, slot: _Slot, media: Media, what_happened: str) -> None:
        reason = f"{type(media).__name__} ({media.media_type}) {what_happened}"
        if name := media.name or media.url:
            reason += BEFORE_A_NAME + redact_url(name)[:_LABEL_LENGTH]
        self.context.note(kind, slot.holder.path, reason)


def _convert(media: Media, limits: ImageLimits) -> tuple[Media, str | None]:
    """Return an attachment as it is sent, and an explanation if it was converted."""
    converted = fit_image(media, limits) if isinstance(media, Image) and media.data else None
    if converted is None:
        return media, None
    return replace(media, data=converted.data, media_type=converted.media_type), converted.explanation


def _within(limits: ImageLimits, share: int) -> ImageLimits:
    return limits._replace(bytes=min(limits.bytes, share))


def _is_longer_than(image: Media, side: int) -> bool:
    header = header_of(image)
    return header is not None and max(header.width, header.height) > side


def _label(media: Media) -> str:
    name = (media.name or media.url or "")[:_LABEL_LENGTH]
    return f"{type(media).__name__} {name + ' ' if name else ''}({media.media_type})"
