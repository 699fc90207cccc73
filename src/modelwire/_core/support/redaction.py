"""Keeping credentials out of errors, logs and records."""

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

REDACTED = "[redacted]"

# `re` compiles each pattern when it is first used. Compiling them here would slow every program's start.
_CREDENTIAL_NAME = (
    r"(?i)(?:^|[-_.])(?:auth|authentication|authorization|cookie|credentials?|jwt|sig|signature"
    r"|[^\W_]*(?:key|token|secret|password))(?:$|[-_.])"
)
_USERINFO = r"(?<=://)[^/?#\s]+(?=@)"
_PARAMETER = r"(?<=[?&])([\w.-]+)=([^&#\s]+)"
_UNESCAPED_USERINFO = r"(?<=://)[\w.%-]{0,256}:(?!\d+[/?#])[^\s@]{1,256}(?=@)"
"""A login whose password has a `/`, `?` or `#`, which is often why a connection failed."""
_PASSWORD_SETTING = r"""(?i)\b(password|pwd)=(?:'[^']*'|"[^"]*"|[^\s;&'"]+)"""

_TOOL_LISTS = ("tools", "mcp_servers", "toolConfig")
_DECLARATION_FIELDS = frozenset(
    ("description", "parameters", "parametersJsonSchema", "input_schema", "inputSchema", "input_examples")
)
"""These describe a function to the model. A parameter named `token` there is not a credential."""
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_PLAIN_FIELDS = _DECLARATION_FIELDS - {"parameters"} | {"properties", "type", "prompt_cache_key"}
"""Fields of a body that hold no credential, whatever they or their parents are called."""

_URL_PATH = r"\s*\w+://[^/?#\s]*(/[^?#\s]*)"
_CHANGE_OF_KIND = r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])"
_SHORTEST_RANDOM = 16

_WORD = 8
"""A secret shorter than this, such as `ollama`, also occurs inside ordinary words."""
_PIECE = 12
"""This much of a secret is hidden wherever it stands, since servers echo keys cut short."""


@lru_cache(maxsize=512)
def is_credential(name: str) -> bool:
    """Whether a header or query parameter of this name carries a secret."""
    return re.search(_CREDENTIAL_NAME, name) is not None


def redact_url(url: str) -> str:
    """A URL, or text with URLs in it, without userinfo or the values of credential parameters."""
    return re.sub(_PARAMETER, _redact_parameter, re.sub(_USERINFO, REDACTED, url))


def _redact_parameter(pair: re.Match[str]) -> str:
    return f"{pair[1]}={REDACTED}" if is_credential(pair[1]) else pair[0]


def secrets_in(url: str, headers: Mapping[str, str]) -> Iterator[str]:
    """The credentials that a URL and some headers carry, whole and in the parts that a server may echo."""
    for userinfo in re.findall(_USERINFO, url):
        yield unquote(userinfo.partition(":")[2] or userinfo)
        yield basic_token(userinfo)
    yield from (unquote(value) for name, value in re.findall(_PARAMETER, url) if is_credential(name))
    for name, value in headers.items():
        if name.lower() == "cookie":
            yield from (cookie.partition("=")[2] for cookie in value.split(";"))
        elif is_credential(name):
            yield from _secrets_in_header(value)


def looks_random(word: str) -> bool:
    """Whether a word looks generated: it is long, and often changes between digits and cases of letters."""
    return len(word) >= _SHORTEST_RANDOM and len(re.findall(_CHANGE_OF_KIND, word)) >= 4


def secrets_in_path(url: str) -> list[str]:
    """Return the parts of a URL's path that look generated. Many MCP servers take their key there."""
    found = re.match(_URL_PATH, url)
    return [part for part in found[1].split("/") if looks_random(part)] if found else []


def secrets_in_fields(value: Any, *, is_secret: bool = False) -> Iterator[str]:
    """Yield the credentials among fields that the caller adds to a body, at any depth."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            if name not in _PLAIN_FIELDS and str(name).lower() not in _PLAIN_HEADERS:
                yield from secrets_in_fields(item, is_secret=is_secret or _is_secret_setting(str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in_fields(item, is_secret=is_secret)
    elif isinstance(value, str) and "://" in value:
        yield from secrets_in(value, {})
    # A model's own tokens, such as `"eos_token": "<|im_end|>"`, are no secret.
    elif isinstance(value, str) and is_secret and len(value) >= _WORD and "<" not in value:
        yield from _secrets_in_header(value)


def basic_token(userinfo: str) -> str:
    """Return what follows `Basic` in the header that stands for a URL's `user:password`."""
    pair = unquote(userinfo if ":" in userinfo else f"{userinfo}:")
    return b64encode(pair.encode(errors="replace")).decode()


def _secrets_in_header(value: str) -> Iterator[str]:
    """Yield a credential without its scheme, which is no secret, and the password inside a Basic one."""
    scheme, _, token = value.strip().partition(" ")
    if scheme.startswith("AWS4-"):  # The rest is public, and holds words such as `content-type`.
        yield from re.findall(r"(?:Credential|Signature)=(\w+)", token)
        return
    yield token or scheme
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            yield password or user


def redact_tool_settings(body: Any) -> list[str]:
    """Redact, in place, the credentials in a decoded request's tools, and return them.

    A provider's own tool can hold one, as the token, headers or address of an MCP server that it calls.
    """
    found: list[str] = []
    if not isinstance(body, dict):
        return found
    # Some protocols also declare tools in the middle of the history.
    turns = [turn for value in body.values() if isinstance(value, list) for turn in value]
    for holder in (body, *turns):
        if isinstance(holder, dict):
            for name in _TOOL_LISTS:
                if name in holder:
                    holder[name] = _redact_setting(holder[name], found, is_secret=False)
    return found


def _redact_setting(value: Any, found: list[str], *, is_secret: bool) -> Any:
    if isinstance(value, list):
        return [_redact_setting(item, found, is_secret=is_secret) for item in value]
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _DECLARATION_FIELDS and name.lower() not in _PLAIN_HEADERS:
                value[name] = _redact_setting(item, found, is_secret=is_secret or _is_secret_setting(name))
    elif isinstance(value, str) and is_secret and value.strip():
        secrets = list(_secrets_in_header(value))
        found += secrets
        return value.replace(secrets[0], REDACTED)
    elif isinstance(value, str) and "://" in value:
        found += secrets_in(value, {})
        for secret in secrets_in_path(value):
            found.append(secret)
            value = value.replace(secret, REDACTED)
        return redact_url(value)
    return value


@lru_cache(maxsize=512)
def _is_secret_setting(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    # A bare `key` names the attribute that a search filters on.
    return words.endswith("headers") or (words != "key" and is_credential(words))


class Redactor:
    """Hides a set of secrets, which may grow as keys are refreshed."""

    def __init__(self, secrets: Iterable[str | None] = ()) -> None:
        # Replaced and never changed, since the audit's thread reads them.
        self._words: frozenset[str] = frozenset()
        self._secrets: frozenset[str] = frozenset()
        self._spelled: tuple[frozenset[str], set[str]] | None = None
        if secrets:
            self.add(*secrets)

    def add(self, *secrets: str | None) -> None:
        for given in secrets:
            if not (given and (secret := given.strip())):
                continue
            if len(secret) < _WORD:
                self._words |= {secret}
            else:
                self._secrets |= {secret}

    def include(self, other: "Redactor") -> None:
        """Hide all that another redactor hides by now."""
        self._words |= other._words
        self._secrets |= other._secrets

    def text(self, text: str) -> str:
        """A message or header value. Redact before cutting text short, never after."""
        text = self.content(text)
        for word in self._words:
            text = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", REDACTED, text)
        text = re.sub(_PASSWORD_SETTING, rf"\1={REDACTED}", text)
        return redact_url(re.sub(_UNESCAPED_USERINFO, REDACTED, text))

    def content(self, text: str) -> str:
        """A prompt or reply, where a word that happens to be a dummy key must stay as it is."""
        spans = [span for secret in self._spellings() for span in _occurrences(secret, text)]
        return blot(text, spans, REDACTED)

    def result(self, text: str) -> str:
        """What a tool has found, which is the user's data. Only whole secrets that look generated are hidden.

        So a password such as `postgres`, or the path of a key file, stays in it.
        """
        for secret in sorted(self._secrets, key=len, reverse=True):
            found = [spelling for spelling in _spell(secret) if spelling in text]
            if found and looks_random(secret) and not os.path.exists(os.path.expanduser(secret)):
                for spelling in found:
                    text = text.replace(spelling, REDACTED)
        return text

    def _spellings(self) -> set[str]:
        secrets, spelled = self._secrets, self._spelled
        if spelled is None or spelled[0] is not secrets:
            spelled = self._spelled = secrets, {spelling for secret in secrets for spelling in _spell(secret)}
        return spelled[1]

    def json(self, value: Any) -> Any:
        """A copy of a JSON value with `content` applied to every string."""
        if isinstance(value, Mapping):
            return {self.json(name): self.json(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return self.content(value) if isinstance(value, str) else value

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {
            self.content(name): REDACTED if is_credential(name) else self.text(value)
            for name, value in headers.items()
        }


def _spell(secret: str) -> tuple[str, ...]:
    """Return a secret as a URL spells it, as some JSON writers do, and as it is."""
    return quote(secret, safe="", errors="replace"), secret.replace("/", r"\/"), secret


def blot(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """The text with one `mark` in place of each run of spans that touch."""
    kept: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not kept:
            kept += [text[done:start], mark]
        done = max(done, end)
    return "".join(kept) + text[done:]


def _occurrences(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the secret, or a long piece of it, stands in the text.

    Every long piece holds one of the secret's aligned half-pieces, so only those are searched for.
    """
    half = _PIECE // 2
    for offset in range(0, len(secret) - half + 1, half):
        probe = secret[offset : offset + half]
        found = text.find(probe)
        while found >= 0:
            shift, start, end = offset - found, found, found + half
            # Beyond these bounds, the neighbouring half-pieces find the rest.
            first = max(0, -shift, found - _PIECE)
            last = min(len(text), len(secret) - shift, end + _PIECE)
            while start > first and text[start - 1] == secret[start - 1 + shift]:
                start -= 1
            while end < last and text[end] == secret[end + shift]:
                end += 1
            if end - start >= min(_PIECE, len(secret)):
                yield start, end
            found = text.find(probe, found + 1)
