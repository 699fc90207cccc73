"""Values, events, errors and the history format. Nothing here knows a protocol."""
