"""Turning what a caller passes as a request, be it JSON text or Python values, into plain JSON values."""

import gc
from collections.abc import Mapping
from math import isfinite
from typing import Any

import msgspec

from modelwire._core.errors import FormatError
from modelwire._core.support.documents import json_documents
from modelwire._core.value import NOT_FINITE
from modelwire._wire.decode.parsing import UNREADABLE

MOST_LEVELS = 200


def parse_body(body: Any, turns_field: str) -> Any:
    """Return a request as dicts, lists and scalars. A bare list becomes the request's `turns_field`.

    Values that are already plain are not copied, so the result must not be edited.
    """
    if isinstance(body, str | bytes | bytearray):
        body = _parse_text(body)
        check_depth(body)
    elif hasattr(body, "adjustments"):
        raise TypeError("this takes a request's body: pass the prepared request's .body")
    elif not is_plain_json([body], MOST_LEVELS + 1):
        body = _plain_copy(body, MOST_LEVELS)
    return {turns_field: body} if isinstance(body, list) else body


def is_plain_json(container: dict[str, Any] | list[Any], levels: int) -> bool:
    """Whether a dict or list holds only JSON's own types, and nests no more than `levels` deep."""
    if levels == 0:
        return False
    for item in container.values() if isinstance(container, dict) else container:
        kind = type(item)
        if kind is str:
            continue
        if kind is dict or kind is list:
            if not is_plain_json(item, levels - 1):
                return False
        elif not (kind is int or kind is bool or item is None or (kind is float and isfinite(item))):
            return False
    return True


def check_depth(parsed: Any) -> None:
    """Raise if a parser's output is too deep. `get_referents` lists a whole level's children at C speed."""
    level = [parsed]
    for _ in range(MOST_LEVELS + 1):
        level = gc.get_referents(*level)
        if not level:
            return
    raise _too_deep()


def _too_deep() -> FormatError:
    return FormatError(f"the request is nested too deeply: the limit is {MOST_LEVELS} levels")


def _parse_text(text: str | bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(text)
    except UNREADABLE:
        # The slower parser takes a byte order mark and half a surrogate pair, and explains a mistake.
        documents = list(json_documents(bytes(text) if isinstance(text, bytearray) else text))
    if len(documents) != 1:
        raise FormatError(f"expected one request, found {len(documents)} JSON values")
    return documents[0][1]


def _plain_copy(value: Any, levels: int) -> Any:
    if levels < 0:
        raise _too_deep()
    if isinstance(value, Mapping):
        return {str(key): _plain_copy(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain_copy(item, levels - 1) for item in value]
    if isinstance(value, float) and not isfinite(value):
        raise FormatError(f"the request is not valid: {NOT_FINITE}")
    if hasattr(value, "model_dump"):  # Users of the official SDKs append reply objects to their lists.
        plain = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    else:
        try:
            plain = msgspec.to_builtins(value)
        except TypeError:
            raise FormatError(f"a request holds JSON values, not a {type(value).__name__}") from None
    return _plain_copy(plain, levels) if isinstance(plain, dict | list | tuple) else plain
