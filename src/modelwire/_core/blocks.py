"""The pieces that messages are made of."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from modelwire._core.media import File, Image
from modelwire._core.value import JsonObject, Value

ToolKind = Literal["function", "free_form", "apply_patch", "shell", "local_shell", "tool_search"]


@dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)
class Replayable(Value):
    """A block that may have to go back to its model with more than it shows."""

    replay: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False)
    """What the block's own protocol needs back, such as a signature. Only its origin ever sees it."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Text(Replayable):
    """Visible text."""

    text: str
    """The text itself."""
    _: KW_ONLY
    citations: tuple[JsonObject, ...] = ()
    """The text's sources, each in its protocol's own shape."""

    def __post_init__(self) -> None:
        if self.citations != ():
            object.__setattr__(self, "citations", tuple(self.citations or ()))
            if not all(isinstance(citation, dict) for citation in self.citations):
                raise TypeError("Text.citations takes dicts")
        Value.__post_init__(self)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Thinking(Replayable):
    """A model's reasoning. When it is redacted, the text is empty."""

    text: str
    """The reasoning, or the provider's summary of it."""
    _: KW_ONLY
    redacted: bool = False
    """Whether the provider sent the reasoning only in encrypted form."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class ToolCall(Replayable):
    """A call that arrived whole, with arguments that are a JSON object."""

    id: str
    """The id that the call's `ToolResult` must give."""
    name: str
    """The name of the tool that is called."""
    arguments: JsonObject
    """The arguments, by name. A free-form tool's text is under the key `input`."""
    _: KW_ONLY
    namespace: str | None = field(default=None, repr=False)
    """The namespace of the tool that is called, if it has one."""
    kind: ToolKind = field(default="function", repr=False)
    """The kind of the tool that is called."""

    @property
    def qualified_name(self) -> str:
        """The name, after its namespace and a dot if it has one. It matches `Tool.qualified_name`."""
        return f"{self.namespace}.{self.name}" if self.namespace else self.name


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class IncompleteToolCall(Replayable):
    """A call that was cut or whose arguments are invalid. It cannot be run and is never sent."""

    id: str
    """The id that the call began with."""
    name: str
    """The name of the tool, as far as it arrived."""
    raw_arguments: str
    """The text of the arguments, exactly as it arrived."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Opaque(Value):
    """A block that modelwire does not model, such as a server-side tool call, as its protocol wrote it."""

    protocol: str
    """The protocol that the block belongs to. It is empty for a block that only a newer release knows."""
    data: JsonObject
    """The block's JSON."""


Block = Text | Thinking | ToolCall | IncompleteToolCall | Image | File | Opaque
"""Any one part of a message's content. More kinds may be added."""
Content = str | Block | Iterable[str | Block]

INPUT_BLOCKS = (Text, Image, File, Opaque)
SYSTEM_BLOCKS = (Text, Opaque)


def to_blocks(content: Content, owner: str, allowed: Any = Block) -> tuple[Any, ...]:
    """Content as it is stored: a tuple of blocks of the `allowed` types."""
    if isinstance(content, str):
        return (Text(content),) if content else ()
    items: Any = content
    if not isinstance(content, list | tuple):
        # A dict or bytes is iterable too, and would be taken apart into nonsense. A set has no order.
        many = isinstance(content, Iterable) and not isinstance(content, Mapping | bytes | set | frozenset)
        items = content if many else (content,)
    blocks = []
    for item in items:
        block = Text(item) if isinstance(item, str) else item
        if not isinstance(block, allowed):
            raise TypeError(f"{owner} cannot hold a {type(block).__name__}; give it text or content blocks")
        blocks.append(block)
    return tuple(blocks)


def text_of(blocks: Iterable[Block]) -> str:
    return "".join([block.text for block in blocks if isinstance(block, Text)])
