"""The base of everything that a history stores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

JsonObject = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Value:
    unknown_fields: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False, compare=False)
    """Fields that `loads` read and this version does not know. `dumps` writes them back."""

    def _fill(self, **fields: Any) -> None:
        """Set the fields of a frozen value whose `__init__` takes looser types than it stores."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)
