"""Reading the files that users name. `-` is standard input."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from modelwire._core.documents import decode_text, json_documents
from modelwire._core.errors import FormatError
from modelwire._core.history import loads
from modelwire._core.limits import MIB
from modelwire._core.media import File, Image, guess_type
from modelwire._core.messages import Message

MAX_FILE_BYTES = 256 * MIB

# Kinds that go to a model as media. Anything else is sent as text, which every model takes.
_MEDIA_TYPES = ("application/pdf", "audio/", "video/")
_IMAGE_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}

PathLike = str | os.PathLike[str]


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name before any `FormatError` that is raised inside."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{_name(path)}: {error}") from None


def read_bytes(path: PathLike) -> bytes:
    if path == "-":
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    else:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FormatError(f"{_name(path)}: larger than the limit of {MAX_FILE_BYTES // MIB} MiB")
    return data


def read_text(path: PathLike) -> str:
    data = read_bytes(path)
    with naming(path):
        return decode_text(data)


def read_documents(path: PathLike) -> list[tuple[int, Any]]:
    """Each JSON value in a file, with the line that it starts on."""
    text = read_text(path)
    with naming(path):
        return list(json_documents(text))


def read_history(path: PathLike) -> list[Message]:
    text = read_text(path)
    with naming(path):
        return loads(text)


def read_attachment(path: PathLike) -> Image | File | str:
    """An image or document as its block, or a text file as text under its name."""
    data = read_bytes(path)
    name = os.path.basename(path)
    if not data:
        raise FormatError(f"{_name(path)}: the file is empty")
    # Providers check an image's bytes against its stated type, and saved pictures are often misnamed.
    media_type = _type_of(data) or guess_type(name)
    try:
        text = None if b"\0" in data or media_type == "application/pdf" else decode_text(data)
    except FormatError:
        text = None
    if text is not None:  # Source files can have a media type's ending: .ts, .svg.
        return f"<file name={name!r}>\n{text}\n</file>"
    if media_type.startswith("image/"):
        return Image(data, media_type, name=name)
    if media_type.startswith(_MEDIA_TYPES):
        return File(data, media_type, name=name)
    raise FormatError(
        f"{_name(path)}: not UTF-8 text, an image, a PDF, audio or video; save it as one of them"
    )


def _type_of(data: bytes) -> str | None:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    if data.startswith(b"%PDF-"):
        return "application/pdf"
    return next((kind for start, kind in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)


def _name(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)
