"""The calls to OpenAI's authorization server.

Its replies hold tokens, so a failure carries only their HTTP status and a code that we know.
"""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from modelwire._auth.chatgpt.store import Tokens
from modelwire._core.errors import ConfigurationError, Fault, missing_extra

if TYPE_CHECKING:
    import httpx2

ISSUER = "https://auth.openai.com"
RESOURCE = "https://api.openai.com/v1"

PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPES = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"

DEAD_GRANT_CODES = (
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
)
BAD_CLIENT_CODES = ("invalid_client", "unauthorized_client")
_TRANSIENT_CODES = ("server_error", "temporarily_unavailable")
KNOWN_CODES = (*DEAD_GRANT_CODES, *BAD_CLIENT_CODES, *_TRANSIENT_CODES, "access_denied", "invalid_scope")

_TOKEN_SECONDS = 20
_REVOKE_SECONDS = 5
_CLOCK_SKEW_SECONDS = 60
_CLAIMS = {"iss": "issuer", "aud": "audience", "sub": "subject", "exp": "expiry", "iat": "time of issue"}

# A token goes into a header as it is.
_Token = Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]


class _Rotation(msgspec.Struct):
    refresh_token: _Token


class _Grant(_Rotation):
    access_token: _Token
    expires_in: Annotated[float, msgspec.Meta(gt=0)]
    token_type: Annotated[str, msgspec.Meta(pattern=r"(?i)\Abearer\Z")] | None = None
    scope: str = ""
    id_token: str | None = None


class BadGrant(Fault):
    """A token reply that fails its checks. The old refresh token is spent if it holds a new one."""

    def __init__(self, body: bytes) -> None:
        super().__init__("server", "ChatGPT sign-in sent a token reply that is not valid")
        self.refresh_token: str | None = None
        with suppress(ValueError):
            self.refresh_token = msgspec.json.decode(body, type=_Rotation).refresh_token


def require_extra() -> None:
    """Fail before a code or a refresh token is spent, not after."""
    try:
        import joserfc.jwt  # noqa: F401
    except ImportError:
        raise missing_extra("ChatGPT sign-in", "chatgpt") from None


def request_tokens(**form: str) -> Tokens:
    """Trade a code or a refresh token. The ID token, if one came, is still to be verified."""
    body = _call("/api/accounts/oauth/token", _TOKEN_SECONDS, {**form, "resource": RESOURCE}).content
    try:
        grant = msgspec.json.decode(body, type=_Grant)
    except ValueError:
        raise BadGrant(body) from None
    now = time.time()
    return Tokens(
        access_token=grant.access_token,
        refresh_token=grant.refresh_token,
        id_token=grant.id_token,
        scopes=tuple(grant.scope.split()),
        received_at=now,
        expires_at=now + grant.expires_in,
        identity_pending=grant.id_token is not None,
    )


def verify_identity(tokens: Tokens, client_id: str, **expected: str | None) -> dict[str, Any]:
    """The ID token's claims. A fault of kind `auth` means it is bad; any other, that we cannot tell."""
    from joserfc import errors, jwk, jws, jwt

    published = _call("/.well-known/jwks.json", _TOKEN_SECONDS)
    try:
        keys = jwk.KeySet.import_key_set(published.json())
    except (errors.JoseError, ValueError, LookupError, TypeError):
        raise Fault("server", "ChatGPT sign-in published keys that cannot be read", retryable=True) from None

    values = {"iss": ISSUER, "aud": client_id, "sub": None, "iat": None, "exp": None, **expected}
    rules: dict[str, Any] = {name: {"essential": True, "value": value} for name, value in values.items()}
    try:
        registry = jws.JWSRegistry(algorithms=["RS256"], strict_check_header=False)
        claims = jwt.decode(tokens.id_token or "", keys, registry=registry).claims
        # A check that had to wait for the keys judges the token as of its arrival.
        jwt.JWTClaimsRegistry(int(tokens.received_at), _CLOCK_SKEW_SECONDS, **rules).validate(claims)
        return claims
    except errors.ClaimError as error:
        problem = f"its {_CLAIMS.get(error.claim, error.claim)} is wrong or missing"
        if error.claim == "sub":
            problem += "; to change accounts, first run `modelwire logout chatgpt --forget`"
        elif error.claim in ("exp", "iat", "nbf"):
            problem += "; check this computer's clock"
    except (errors.JoseError, ValueError, TypeError):
        problem = "it is not signed by OpenAI's keys with the RS256 algorithm"
    raise Fault("auth", f"the ChatGPT ID token was refused: {problem}")


def revoke(tokens: Tokens, client_id: str) -> bool:
    """Whether OpenAI confirmed that the tokens are dead."""
    form = {"token": tokens.refresh_token, "token_type_hint": "refresh_token", "client_id": client_id}
    for _ in range(2):
        with suppress(Fault, ConfigurationError):
            _call("/api/accounts/oauth/revoke", _REVOKE_SECONDS, form)
            return True
    return False


def _call(path: str, seconds: float, form: dict[str, str] | None = None) -> "httpx2.Response":
    import httpx2

    from modelwire._transport.network import tls_context

    tls = tls_context()
    try:
        http = httpx2.Client(verify=tls, timeout=seconds, follow_redirects=False)
    except (ImportError, ValueError, httpx2.InvalidURL):
        # Their values may hold a password, so httpx2's message is not shown.
        advice = "must be a proxy's URL, and a SOCKS proxy needs `pip install 'httpx2[socks]'`"
        raise ConfigurationError(f"HTTP_PROXY, HTTPS_PROXY or ALL_PROXY {advice}") from None
    try:
        with http:
            reply = http.request("POST" if form else "GET", ISSUER + path, data=form)
    except httpx2.HTTPError as error:
        message = f"cannot reach ChatGPT sign-in at {ISSUER} ({type(error).__name__})"
        raise Fault("connection", message, retryable=True) from None
    status = reply.status_code
    if status == 200:
        return reply
    code = _error_code(reply.content)
    transient = not form or status in (408, 409, 429) or status >= 500 or code in _TRANSIENT_CODES
    message = f"ChatGPT sign-in answered HTTP {status}" + (f" ({code})" if code else "")
    raise Fault("server" if transient else "auth", message, status=status, code=code, retryable=transient)


def _error_code(body: bytes) -> str | None:
    with suppress(ValueError):
        match msgspec.json.decode(body):
            case {"error": str(code)} | {"error": {"code": str(code)}} if code in KNOWN_CODES:
                return code
    return None
