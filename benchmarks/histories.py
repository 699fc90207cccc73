"""A long agent conversation as plain data, which each contender turns into its own values."""

TOOLS = [
    {
        "name": f"tool_{number}",
        "description": "Does one thing to a file, and says what happened. " * 3,
        "parameters": {
            "type": "object",
            "properties": {
                name: {"type": "string", "description": f"The {name}."} for name in ("path", "text")
            },
            "required": ["path"],
        },
    }
    for number in range(30)
]


def rounds(messages):
    """Each round is four messages of about 1 KB: a question, a call, its result and an answer."""
    words = "The quick brown fox jumps over it. " * 28
    return [
        (f"{n} {words}", f"call_{n}", {"path": "a.txt", "text": words}, words, words)
        for n in range(messages // 4)
    ]
