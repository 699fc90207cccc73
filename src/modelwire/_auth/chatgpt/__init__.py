"""Sign in with ChatGPT: OAuth with PKCE, and tokens that are replaced on every refresh.

issuer     the calls to OpenAI's authorization server, and the checks on what it returns
store      the file that holds one login, and its two locks
callback   the loopback listener that the browser comes back to
login      signing in and out
refresh    the access token for a request
"""

from modelwire._auth.chatgpt.login import login_chatgpt, logout_chatgpt
from modelwire._auth.chatgpt.refresh import key_source
from modelwire._auth.chatgpt.store import is_signed_in

__all__ = ["is_signed_in", "key_source", "login_chatgpt", "logout_chatgpt"]
