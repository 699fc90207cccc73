"""Signing in to AWS as the `aws` command does. botocore finds the keys and signs each attempt."""

import os
import re
import shlex
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from msgspec import structs

from modelwire._auth.credential import SIGN_IN_NEEDED, CallFunction, with_key
from modelwire._core.errors import ConfigurationError, Fault, missing_extra
from modelwire._providers.aws import find_region, profile_name
from modelwire._providers.environment import read_variable
from modelwire._providers.provider import Provider
from modelwire._transport.connection import HttpRequest

# It also matches a FIPS or a private endpoint, such as `vpce-1.bedrock-runtime.us-east-1.vpce.amazonaws.com`.
_AWS_HOST = re.compile(r"(?:^|\.)(bedrock[\w-]*)\.([\w-]+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)$")
_EXPIRED = "ExpiredTokenException"
_STALE_KEYS = (_EXPIRED, "UnrecognizedClientException")
_MOST_SOURCES = 32

_Keys = Any
"""botocore's frozen `access_key`, `secret_key` and `token`. The library has no type annotations."""


class _KeySource:
    """One profile's credentials, which all requests share. Its methods block."""

    def __init__(self, profile: str | None) -> None:
        self._profile = profile
        self._lock = threading.Lock()
        self._credentials: Any = None
        self._failure: Exception | None = None
        self.failures = 0
        """How many look-ups have ended with no keys."""
        self.thread = ThreadPoolExecutor(1, "modelwire-sign-in")

    def current(self, region: str, failures_seen: int, rejected: _Keys = None) -> _Keys:
        """Return the keys, or None if there are none. If they are still `rejected`, they are found anew.

        If a look-up has failed since the caller read `failures`, that failure is the caller's too.
        """
        with self._lock:
            if self._credentials or self.failures == failures_seen:
                self._failure = None
                try:
                    if keys := self._look_up(region, rejected):
                        return keys
                except Exception as error:  # A refresh also raises plain errors, such as `RuntimeError`.
                    self._failure = error
                self._credentials = None
                self.failures += 1
            if self._failure:
                raise self._failure.with_traceback(None)
            return None

    def _look_up(self, region: str, rejected: _Keys) -> _Keys:
        from botocore.session import Session

        if not self._credentials or (rejected and self._credentials.get_frozen_credentials() == rejected):
            session = Session(profile=self._profile)
            # A role is assumed in a region. Unlike the `aws` command, botocore does not read AWS_REGION.
            own_region = read_variable("AWS_REGION") or session.get_config_variable("region")
            session.set_config_variable("region", own_region or region)
            self._credentials = session.get_credentials()
        return self._credentials and self._credentials.get_frozen_credentials()  # It refreshes them when due.


_sources: dict[object, _KeySource] = {}


def _source_for(profile: str | None) -> _KeySource:
    """Return the source for a profile. A change to the environment may mean another account."""
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    if len(_sources) > _MOST_SOURCES:
        _sources.clear()
    # A forked process must not inherit a lock that another thread held.
    return _sources.setdefault((os.getpid(), profile, variables), _KeySource(profile))


class AwsCredential:
    """The `Credential` that signs each attempt with the keys of botocore's default chain, or of a profile."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._source = _source_for(provider.cloud.get("aws_profile"))
        self._region = ""
        self._keys: _Keys = None
        self._renewed = False

    def authorize(self, request: HttpRequest) -> Generator[CallFunction, Any, HttpRequest]:
        signed: HttpRequest = yield CallFunction(
            self._sign, (request, self._source.failures), self._source.thread
        )
        return signed

    def renew(self, fault: Fault) -> Generator[CallFunction, Any, bool]:
        """Look for keys once more if AWS calls them stale, since the user may have signed in again."""
        if fault.code not in _STALE_KEYS or self._keys is None:
            return False
        if not self._renewed:
            self._renewed = True
            keys = yield CallFunction(
                self._find_keys, (self._source.failures, self._keys), self._source.thread
            )
            if keys != self._keys:
                return True
        state = "have expired" if fault.code == _EXPIRED else "are not valid"
        advice = f"run {self._command('sso login')} or {self._command('configure')}, or renew the variables"
        raise Fault("auth", f"the AWS keys {state}: {advice}", status=fault.status, code=SIGN_IN_NEEDED)

    def _sign(self, request: HttpRequest, failures_seen: int) -> HttpRequest:
        service, self._region = self._scope(request.url)
        keys = self._keys = self._find_keys(failures_seen)
        request.redactor.add(keys.access_key, keys.secret_key, keys.token)
        if not all(part.isascii() and part.isprintable() for part in (keys.access_key, keys.token or "")):
            raise ConfigurationError("the AWS keys hold a character that no key has; copy them again")

        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        headers = with_key(request.headers, None)
        # A proxy may change the other headers.
        covered = {
            name: value
            for name, value in headers.items()
            if name in ("content-type", "host") or name.startswith("x-amz")
        }
        signed = AWSRequest(request.method, request.url, covered, request.content)
        SigV4Auth(keys, service, self._region).add_auth(signed)
        headers.update((name.lower(), value) for name, value in signed.headers.items())
        return structs.replace(request, headers=headers)

    def _scope(self, url: str) -> tuple[str, str]:
        """Return the service and the region that a request is signed for."""
        parts = urlsplit(url)
        if found := _AWS_HOST.search(parts.hostname or ""):
            return "bedrock-mantle" if found[1] == "bedrock-mantle" else "bedrock", found[2]
        return "bedrock", find_region(self._provider.cloud, parts.path)

    def _find_keys(self, failures_seen: int, rejected: _Keys = None) -> _Keys:
        try:
            import botocore.exceptions  # noqa: F401
        except ImportError:
            raise missing_extra("Signing in to AWS without an API key", "aws") from None
        try:
            keys = self._source.current(self._region, failures_seen, rejected)
        except Exception as error:
            raise self._explain(error) from None
        if keys is None:
            variables = "".join(f", or set {name}" for name in self._provider.api_key_env)
            advice = f"run {self._command('configure')} or {self._command('login')}{variables}"
            raise Fault("auth", f"there are no AWS credentials: {advice}", code=SIGN_IN_NEEDED)
        return keys

    def _explain(self, error: Exception) -> Fault:
        """Say what to do about a failure. Its own text may quote a token, so only its type is named."""
        from botocore import exceptions

        cause = type(error).__name__
        if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
            return Fault("connection", f"the AWS sign-in service cannot be reached ({cause})", retryable=True)
        if isinstance(error, exceptions.ProfileNotFound):
            reason = f"the AWS profile does not exist: run {self._command('configure')}"
        elif isinstance(error, exceptions.SSOError | exceptions.TokenRetrievalError):
            reason = f"the AWS SSO sign-in is missing or has expired: run {self._command('sso login')}"
        elif isinstance(error, exceptions.LoginError):
            reason = f"the AWS sign-in is missing or has expired: run {self._command('login')}"
        else:
            command = self._command("sts get-caller-identity")
            reason = f"the AWS credentials cannot be loaded ({cause}): run {command} to see why"
        return Fault("auth", reason, code=SIGN_IN_NEEDED)

    def _command(self, words: str) -> str:
        profile = profile_name(self._provider.cloud)
        return f"`aws {words} --profile {shlex.quote(profile)}`" if profile else f"`aws {words}`"
