"""Chat Completions and its dialects."""
