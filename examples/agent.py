"""A file-editing agent that survives a crash: run it again with no task, and it goes on.

python examples/agent.py anthropic/claude-opus-5-5 FOLDER "Fix the typos in notes.txt"
"""

import sys
from pathlib import Path

import modelwire as mw

if len(sys.argv) < 3:
    sys.exit(__doc__)
model, folder, task = sys.argv[1], Path(sys.argv[2]).resolve(), " ".join(sys.argv[3:])


def inside(path: str) -> Path:
    if not (file := (folder / path).resolve()).is_relative_to(folder):
        raise PermissionError(f"{path} is outside the working folder")
    return file


@mw.tool(repeatable=True)
def read_file(path: str) -> str:
    """Read a text file."""
    return inside(path).read_bytes().decode()


def edit_file(path: str, old: str, new: str) -> str:
    """Replace `old`, which must be in the file exactly once, with `new`."""
    text = inside(path).read_bytes().decode()
    if text.count(old) != 1:
        raise ValueError(f"`old` is in {path} {text.count(old)} times")
    inside(path).write_bytes(text.replace(old, new).encode())
    return f"Edited {path}."


with mw.Client() as client, mw.Conversation(f"{folder}.agent.db") as conversation:
    if task:
        conversation.append(task)
    files = ", ".join(sorted(file.name for file in folder.iterdir()))
    reply = conversation.run(client, model, system=f"The folder holds: {files}", tools=[read_file, edit_file])
    print(reply.text)
