"""The list of models on a Chat Completions server."""

from typing import Any

from modelwire._protocols.listing import Page, read_openai_page
from modelwire._providers.provider import Provider

FIRST_QUERY: dict[str, str] = {}


def read_page(page: Any, provider: Provider) -> Page:
    return read_openai_page(page)
