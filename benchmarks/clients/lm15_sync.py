import lm15

from benchmarks.clients import KEY, MODELS

CLASSES = {"responses": "OpenAILM", "chat": "OpenAIChatLM", "anthropic": "AnthropicLM", "gemini": "GeminiLM"}


def build(protocol, history):
    tools, rounds = history or ((), ())
    messages = []
    for question, id, arguments, result, answer in rounds:
        messages += [
            lm15.Message.user(question),
            lm15.Message.assistant(lm15.ToolCallPart(id, "tool_0", arguments)),
            lm15.Message.tool(id, result),
            lm15.Message.assistant(answer),
        ]
    tools = tuple(lm15.FunctionTool(**tool) for tool in tools)
    return lm15.Request(model=MODELS[protocol], messages=(*messages, lm15.Message.user("Hi")), tools=tools)


def connect(protocol, url, history):
    client, request = getattr(lm15, CLASSES[protocol])(api_key=KEY, base_url=url), build(protocol, history)

    def send():
        size = 0
        for event in client.stream(request):
            if isinstance(event, lm15.StreamDeltaEvent):
                delta = event.delta
                size += len(delta.text if isinstance(delta, lm15.TextDelta) else delta.input)
        return size

    return send
