"""Images and files: inline, at a URL, or uploaded to a provider."""

import os
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

from modelwire._core.value import Value

UNKNOWN_TYPE = "application/octet-stream"


@dataclass(frozen=True, slots=True)
class Media(Value):
    data: bytes = field(repr=False)
    """Empty when the content is at `url` or `file_id`."""
    media_type: str
    _: KW_ONLY
    name: str | None = None
    url: str | None = None
    file_id: str | None = None
    provider: str | None = None
    """The provider that holds `file_id`. Other providers get a placeholder."""
    protocol: str | None = None
    """The protocol that `file_id` was used on, for when its provider is not known."""

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            kind = type(self).__name__
            raise TypeError(f"{kind} takes bytes; for a path or a URL use {kind}.from_path or .from_url")

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], media_type: str | None = None) -> Self:
        """Read a file now. Its type is guessed from its name unless given."""
        name = os.path.basename(path)
        with open(path, "rb") as file:
            return cls(file.read(), media_type or guess_type(name), name=name)

    @classmethod
    def from_url(cls, url: str, media_type: str | None = None) -> Self:
        """Content that the provider fetches. modelwire never does."""
        return cls(b"", media_type or guess_type(url.partition("?")[0].partition("#")[0]), url=url)

    @classmethod
    def from_id(cls, file_id: str, media_type: str | None = None, *, provider: str | None = None) -> Self:
        """An upload. Name its `provider` so that the id is not sent to any other."""
        return cls(b"", media_type or UNKNOWN_TYPE, file_id=file_id, provider=provider)

    @property
    def digest(self) -> str:
        """The SHA-256 of the content, or of its address. A `MediaDescription` refers to it."""
        import hashlib

        return hashlib.sha256(self.data or (self.url or self.file_id or "").encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Image(Media):
    """A picture."""


@dataclass(frozen=True, slots=True)
class File(Media):
    """A document such as a PDF or, where the protocol takes it, audio or video."""


def guess_type(name: str) -> str:
    import mimetypes

    # Python knows WebP only from 3.13 on.
    if name.lower().endswith(".webp"):
        return "image/webp"
    return mimetypes.guess_type(name)[0] or UNKNOWN_TYPE
