from pydantic_ai import ModelRequest, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.direct import model_request_stream

from benchmarks.clients import KEY, MODELS


def _model(protocol, url):
    name, root = MODELS[protocol], url.removesuffix("/v1")
    if protocol == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=KEY, base_url=root))
    if protocol == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=KEY, base_url=root))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OpenAIChatModel if protocol == "chat" else OpenAIResponsesModel
    return kind(name, provider=OpenAIProvider(api_key=KEY, base_url=url))


def connect(protocol, url, history):
    model = _model(protocol, url)

    async def send():
        size = 0
        async with model_request_stream(model, [ModelRequest.user_text_prompt("Hi")]) as stream:
            async for event in stream:
                if isinstance(event, PartDeltaEvent):
                    delta = event.delta
                    size += len(
                        delta.content_delta if isinstance(delta, TextPartDelta) else delta.args_delta or ""
                    )
                elif isinstance(event, PartStartEvent):
                    size += len(
                        event.part.content if isinstance(event.part, TextPart) else event.part.args or ""
                    )
        return size

    return send
