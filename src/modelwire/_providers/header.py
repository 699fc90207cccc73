"""What a header may hold. No error repeats what was written: a pasted header line may hold a key."""

import re
from functools import lru_cache

from modelwire._core.errors import ConfigurationError

_is_name = lru_cache(maxsize=256)(re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch)


def check_header(name: object, value: object) -> None:
    if not (isinstance(name, str) and _is_name(name)):
        raise ConfigurationError("a header's name may hold only letters, digits and marks such as -")
    if value is not None and not (isinstance(value, str) and value.isascii() and value.isprintable()):
        raise ConfigurationError(f"header {name.lower()} must be ASCII text with no control character")
