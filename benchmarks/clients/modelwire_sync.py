import modelwire as mw
from benchmarks.clients import KEY, MODELS


def build(protocol, url, history):
    model = mw.Provider("bench", protocol=protocol, base_url=url, api_key=KEY).model(MODELS[protocol])
    tools, rounds = history or ((), ())
    messages = [mw.SystemMessage(tools_added=[mw.Tool(**tool) for tool in tools])]
    for question, id, arguments, result, answer in rounds:
        messages += [
            mw.UserMessage(question),
            mw.AssistantMessage(mw.ToolCall(id, "tool_0", arguments), origin=model.origin),
            mw.ToolResult(id, result),
            mw.AssistantMessage(answer, origin=model.origin),
        ]
    return model, [*messages, mw.UserMessage("Hi")]


def connect(protocol, url, history):
    client, (model, messages) = mw.Client(), build(protocol, url, history)

    def send():
        size = 0
        with client.stream(model, messages) as stream:
            for event in stream:
                if isinstance(event, mw.TextDelta):
                    size += len(event.text)
                elif isinstance(event, mw.ToolCallDelta):
                    size += len(event.fragment)
        return size

    return send
