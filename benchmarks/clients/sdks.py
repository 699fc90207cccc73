"""The official SDKs' raw event streams, without their accumulators."""

from benchmarks.clients import KEY, MODELS

QUESTION = [{"role": "user", "content": "Hi"}]


def _responses(url, model):
    import openai

    client = openai.OpenAI(api_key=KEY, base_url=url)
    return lambda: (
        event.delta
        for event in client.responses.create(model=model, input=QUESTION, stream=True)
        if event.type.endswith(".delta")
    )


def _chat(url, model):
    import openai

    client = openai.OpenAI(api_key=KEY, base_url=url)
    return lambda: map(
        chat_piece, client.chat.completions.create(model=model, messages=QUESTION, stream=True)
    )


def chat_piece(chunk):
    delta = chunk.choices[0].delta
    return (delta.tool_calls[0].function.arguments if delta.tool_calls else delta.content) or ""


def _anthropic(url, model):
    import anthropic

    client = anthropic.Anthropic(api_key=KEY, base_url=url.removesuffix("/v1"))
    return lambda: (
        event.delta.text if event.delta.type == "text_delta" else event.delta.partial_json
        for event in client.messages.create(model=model, messages=QUESTION, max_tokens=99, stream=True)
        if event.type == "content_block_delta"
    )


def _gemini(url, model):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": url.removesuffix("/v1")})
    return lambda: (
        chunk.candidates[0].content.parts[0].text
        for chunk in client.models.generate_content_stream(model=model, contents="Hi")
    )


def connect(protocol, url, history):
    makers = {"responses": _responses, "chat": _chat, "anthropic": _anthropic, "gemini": _gemini}
    pieces = makers[protocol](url, MODELS[protocol])
    return lambda: sum(map(len, pieces()))
