"""Web search across protocols. A request that is only a search must never be answered from memory."""

from dataclasses import replace

from modelwire._core.adjustments import Adjustment
from modelwire._core.errors import ConfigurationError
from modelwire._core.messages import Message, SystemMessage
from modelwire._core.protocols import PROTOCOLS
from modelwire._core.support.unicode import encode_json
from modelwire._core.tools import NativeTool, Tool
from modelwire._projection.current import current_tools
from modelwire._protocols.importing import RequestContent
from modelwire._providers.model import Model


def lacks_search(model: Model) -> bool:
    """Whether a model's server is known to have no search. The presets that need no key run locally."""
    provider = model.provider
    return provider.based_on is not None and not provider.requires_key and provider.auth_kind == "api_key"


def fit_search(content: RequestContent, model: Model, notes: list[Adjustment]) -> list[Message]:
    """Return the history with a search tool that the model has, or raise if it has none and needs one.

    Beside other tools, a search that the model lacks is only left out. Agents offer it on every request, and
    do not take an answer for search results.
    """
    asked = content.web_search
    if not asked:
        return content.history
    searches = set(map(_definition_of, asked))
    declared = current_tools(content.history)
    others = [tool for tool in declared if _definition_of(tool) not in searches]
    is_needed = not others or content.options.get("tool_choice") in [tool.name for tool in asked]
    is_declared = len(others) < len(declared)
    if asked[0].protocol == model.provider.protocol and is_declared and not lacks_search(model):
        return content.history
    history = [_without(message, searches) for message in content.history]
    if not is_needed:
        notes.append(Adjustment("tool_dropped", f"tools.{asked[0].name}", "the model has no such web search"))
        return history
    own_tool = _own_search(model)
    if own_tool is None:
        raise ConfigurationError(f"{model} cannot search the web, so the search is refused.")
    if any(b'_domains":["' in encode_json(tool.definition) for tool in asked):
        raise ConfigurationError(f"{model} cannot keep a web search to certain domains, so it is refused.")
    notes.append(
        Adjustment("tool_mapped", f"tools.{asked[0].name}", "the provider's own search stands for it")
    )
    return [SystemMessage(tools_added=[own_tool]), *history]


def _own_search(model: Model) -> NativeTool | None:
    protocol = model.provider.protocol
    definition = PROTOCOLS[protocol].web_search.get(model.provider.based_on or "")
    return NativeTool(protocol, definition) if definition and model.tools else None


def _definition_of(tool: Tool | NativeTool) -> bytes | None:
    """Return what tells one of a provider's own tools from another, or None for a function."""
    return encode_json(tool.definition) if isinstance(tool, NativeTool) else None


def _without(message: Message, searches: set[bytes | None]) -> Message:
    if not isinstance(message, SystemMessage):
        return message
    others = tuple(tool for tool in message.tools_added if _definition_of(tool) not in searches)
    return replace(message, tools_added=others)
