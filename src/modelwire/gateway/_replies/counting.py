"""Answering a request for a count of tokens."""

import asyncio

from modelwire._client.async_client import AsyncClient
from modelwire._client.estimate import estimate_tokens
from modelwire._core.errors import ConfigurationError
from modelwire._core.model_errors import ModelError
from modelwire._providers.model import Model
from modelwire.gateway._replies.translating import blaming_envelopes, options_for
from modelwire.gateway._requests.inbound import Inbound

_SECONDS = 10


async def count_tokens(inbound: Inbound, model: Model, client: AsyncClient) -> int:
    """Return the provider's own count, or an estimate if it gives none. Agents ask in order to make room."""
    history = inbound.content().history
    try:
        async with asyncio.timeout(_SECONDS):
            with blaming_envelopes(inbound):
                return await client.count_tokens(model, history, **options_for(inbound))
    except (ConfigurationError, ModelError, TimeoutError):
        return estimate_tokens(model, history)
