"""Reading JSON as people save it: one value or many, on one line each or pretty-printed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from modelwire._core.errors import FormatError

# A byte order mark can also sit between values, where two files were joined.
_GAP = re.compile(r"[\s\ufeff]*")


def decode_text(data: str | bytes) -> str:
    if isinstance(data, str):
        return data
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FormatError(f"line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def json_documents(data: str | bytes) -> Iterator[tuple[int, Any]]:
    """Each JSON value in a text, with the line that it starts on."""
    text = decode_text(data)
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise FormatError(
                f"line {error.lineno}, column {error.colno}: not valid JSON ({cause})"
            ) from None
        except (RecursionError, ValueError):
            raise FormatError(f"line {line}: the JSON is nested too deeply or holds a huge number") from None
        yield line, value
