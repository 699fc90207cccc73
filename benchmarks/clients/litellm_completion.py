import litellm

from benchmarks.clients import KEY, MODELS
from benchmarks.clients.sdks import QUESTION, chat_piece

ROUTES = {"responses": "openai/responses", "chat": "openai", "anthropic": "anthropic", "gemini": "gemini"}


def connect(protocol, url, history):
    litellm.telemetry = False
    model = f"{ROUTES[protocol]}/{MODELS[protocol]}"
    base = url.removesuffix("/v1") if protocol == "anthropic" else url

    def send():
        chunks = litellm.completion(model, QUESTION, stream=True, api_key=KEY, api_base=base)
        return sum(len(chat_piece(chunk)) for chunk in chunks)

    return send
