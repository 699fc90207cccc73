"""Checking a value against a JSON schema. Nothing is ever fetched, from the network or from a file."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from modelwire._core.errors import ConfigurationError
from modelwire._core.schema.standard import standardize
from modelwire._core.schema.walk import walk
from modelwire._core.support.sized_cache import SizedCache
from modelwire._core.support.unicode import encode_json
from modelwire._core.value import JsonObject

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_MOST_FAULTS = 10
_LONGEST_FAULT = 300

_validators: "SizedCache[Validator]" = SizedCache()


def find_faults(value: Any, schema: JsonObject) -> list[str]:
    """Return what is wrong with a JSON value, one line for each fault. An empty list means that it fits.

    A line reads like "$.amount: 1000 is greater than the maximum of 100". At most ten are returned.
    """
    validator = _validator(encode_json(schema))
    try:
        errors = list(islice(validator.iter_errors(value), _MOST_FAULTS))
    except ValueError as error:
        return [f"$: it is not JSON: {error}"]
    return [f"{_json_path(error.instance_path)}: {_shortened(error.message)}" for error in errors]


def fits(value: Any, schema: JsonObject) -> bool:
    """Return whether a JSON value is valid under a schema."""
    try:
        return _validator(encode_json(schema)).is_valid(value)
    except ValueError:
        return False


def _validator(encoded: bytes) -> "Validator":
    if (validator := _validators.get(encoded)) is None:
        validator = _compile(encoded)
        _validators.put(encoded, validator, len(encoded))
    return validator


def _compile(encoded: bytes) -> "Validator":
    """Compile a schema. A malformed keyword is left out, so that the other keywords are still checked."""
    import jsonschema_rs

    schema = standardize(msgspec.json.decode(encoded))
    for node in walk(schema):
        # Every reference is read from the root, and every draft as the newest.
        node.pop("$id", None)
        node.pop("$schema", None)
    while True:
        try:
            return jsonschema_rs.Draft202012Validator(schema, offline=True)
        except jsonschema_rs.ValidationError as error:
            if not _remove_keyword(schema, error.instance_path):
                raise ConfigurationError(f"the JSON schema cannot be read: {error.message}") from None


def _remove_keyword(schema: JsonObject, path: Sequence[str | int]) -> bool:
    """Remove the innermost field on a path into a schema. Return whether there was one."""
    found = None
    holder: Any = schema
    for step in path:
        if isinstance(holder, dict) and str(step) in holder:
            found = holder, str(step)
            holder = holder[str(step)]
        elif isinstance(holder, list) and isinstance(step, int):
            holder = holder[step]
        else:
            break
    if found:
        del found[0][found[1]]
    return found is not None


def _json_path(steps: Sequence[str | int]) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _shortened(message: str) -> str:
    """Cut the middle out of a long message. It starts with the value, and ends with the rule."""
    if len(message) <= _LONGEST_FAULT:
        return message
    half = _LONGEST_FAULT // 2
    return f"{message[:half]} ... {message[-half:]}"
