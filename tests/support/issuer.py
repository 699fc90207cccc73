"""A loopback stand-in for OpenAI's authorization server. It is strict: a refresh token works once."""

import base64
import hashlib
import http.client
import json
import re
import secrets
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwk, jwt

SCOPE = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
PATHS = {
    "/api/accounts/oauth/token": "token",
    "/api/accounts/oauth/revoke": "revoke",
    "/.well-known/jwks.json": "keys",
}


@cache
def rsa_key(name="published"):
    return jwk.RSAKey.generate_key(2048, {"kid": "key-1"})


def visit(url, method="GET", headers=None):
    """The status that a browser would get from a loopback address."""
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    try:
        connection.request(method, f"{parts.path}?{parts.query}", headers=headers or {})
        return connection.getresponse().status
    finally:
        connection.close()


class Issuer:
    def __init__(self, resource):
        self.resource = resource
        self.calls = []
        """(endpoint, form) of each call. The token endpoint goes by its grant type."""
        self.authorizations = []
        self.secrets = []
        self.access_tokens = []
        self.live_refresh_tokens = {}
        self.claims = {}
        """Changes to the next ID tokens. None removes a claim, as it does a field in `grant`."""
        self.grant = {}
        self.sign = lambda claims: jwt.encode({"alg": "RS256", "kid": "key-1"}, claims, rsa_key())
        self.before = {}
        """By endpoint, a function that runs first. It may return (status, body) to answer with."""
        self._codes = {}
        self._lock = threading.Lock()
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers.get("content-length", 0))).decode()))
                status, body = issuer._answer(PATHS.get(self.path, self.path), form)
                content = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("content-length", str(len(content)))
                self.send_header("location", f"{issuer.url}/elsewhere")
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def forms(self, endpoint):
        return [form for name, form in self.calls if name == endpoint]

    def approve(self, url, **changes):
        """The user agrees on the page at `url`. Gives the address that the browser is sent to."""
        assert url.startswith(f"{self.url}/api/accounts/authorize?")
        query = dict(parse_qsl(urlsplit(url).query))
        self.authorizations.append(query)
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/auth/callback", query["redirect_uri"])
        assert re.fullmatch(r"urn:uuid:[0-9a-f-]{14}4[0-9a-f-]{21}", query["ext_agent_host_id"])
        assert (query["response_type"], query["code_challenge_method"]) == ("code", "S256")
        assert (query["resource"], query["scope"]) == (self.resource, SCOPE)
        answer = {"code": self._secret("code"), "state": query["state"]}
        if query["client_id"] == "dynamic_agent_client":
            answer["client_id"] = f"oaiapp_{len(self.authorizations)}"
        self._codes[answer["code"]] = {**query, **answer}
        return f"{query['redirect_uri']}?{urlencode(_changed(answer, changes))}"

    def browse(self, url, **changes):
        assert visit(self.approve(url, **changes)) == 200

    def _answer(self, endpoint, form):
        endpoint = form.get("grant_type", endpoint)
        self.calls.append((endpoint, form))
        if endpoint in self.before and (scripted := self.before[endpoint]()):
            return scripted
        with self._lock:
            return getattr(self, f"_{endpoint}", lambda form: (404, {}))(form)

    def _keys(self, form):
        return 200, {"keys": [rsa_key().as_dict(private=False)]}

    def _revoke(self, form):
        self.live_refresh_tokens.pop(form["token"], None)
        return 200, b""

    def _authorization_code(self, form):
        asked = self._codes.pop(form["code"], None)
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        shown = {**form, "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("=")}
        same = ("client_id", "redirect_uri", "resource", "code_challenge")
        if asked is None or any(shown[name] != asked[name] for name in same):
            return 400, {"error": "invalid_grant"}
        self.secrets.append(form["code_verifier"])
        return self._issue(form["client_id"], nonce=asked["nonce"])

    def _refresh_token(self, form):
        if "scope" in form or form["resource"] != self.resource:
            return 400, {"error": "invalid_request"}
        if self.live_refresh_tokens.pop(form["refresh_token"], None) != form["client_id"]:
            return 400, {"error": {"code": "refresh_token_reused"}}
        return self._issue(form["client_id"])

    def _issue(self, client_id, **claims):
        now = int(time.time())
        claims |= {"iss": self.url, "aud": client_id, "sub": "user-1", "iat": now, "exp": now + 3600}
        grant = {
            "access_token": self._secret("access"),
            "refresh_token": self._secret("refresh"),
            "id_token": self.sign(_changed({**claims, "email": "user@example.com"}, self.claims)),
            "token_type": "Bearer",
            "expires_in": 3600,
            "scope": SCOPE,
        }
        self.secrets.append(grant["id_token"])
        self.access_tokens.append(grant["access_token"])
        self.live_refresh_tokens[grant["refresh_token"]] = client_id
        return 200, _changed(grant, self.grant)

    def _secret(self, kind):
        self.secrets.append(f"{kind}-{secrets.token_hex(16)}")
        return self.secrets[-1]


def _changed(fields, changes):
    return {name: value for name, value in {**fields, **changes}.items() if value is not None}
