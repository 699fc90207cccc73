"""The prompt of `modelwire chat`, and its slash commands."""

import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from prompt_toolkit import PromptSession, prompt
from prompt_toolkit.completion import NestedCompleter, PathCompleter

from modelwire._cli.chat_display import Display, discard_typed_ahead
from modelwire._cli.files import read_attachment
from modelwire._cli.history import count, describe_message, open_new, shorten
from modelwire._cli.target import Target, target_options
from modelwire._cli.terminal import describe_usage
from modelwire._client.client import Client
from modelwire._conversation.conversation import Conversation
from modelwire._conversation.progress import final_reply
from modelwire._conversation.spending import total_usage
from modelwire._core.blocks import ToolCall
from modelwire._core.errors import ConfigurationError, ModelError, ModelwireError, describe_unknown
from modelwire._core.media import File, Image
from modelwire._core.messages import (
    AssistantMessage,
    Compaction,
    MediaDescription,
    SystemMessage,
    UserMessage,
)
from modelwire._providers.cost import cost
from modelwire._providers.model import Model

_HELP = """\
/model [MODEL]   show the model, or switch to another, named as after -m
/attach FILE...  send images, documents or text files with the next message
/compact         have the model summarize, to free its context; nothing is deleted
/usage           show tokens, cache hits and cost
/retry           go on after an error, a cancel or a crash
/new             start another conversation
/quit            leave, as does Ctrl-D
Ctrl-C cancels a reply. Alt-Enter starts a new line. // sends a leading slash."""

# A message may begin with a path, such as /etc/hosts.
_COMMAND = re.compile(r"/([A-Za-z?]*)(?:\s+(.*))?", re.DOTALL)
_RECAP_MESSAGES = 4
_RECAP_LENGTH = 300


@click.command("/model", add_help_option=False)
@click.argument("model")
@target_options(model=False, audit=False)
def _read_target(target: Target) -> Target:
    return target


class Session:
    _target: Target
    _model: Model

    def __init__(
        self,
        conversation: Conversation,
        database: Path,
        client: Client,
        system: str | None,
        options: dict[str, Any],
    ) -> None:
        self._conversation = conversation
        self._database = database
        self._client = client
        self._system = system
        self._options = options
        self._serving = ExitStack()
        self._attachments: list[Image | File | str] = []
        self._display = Display()
        self._commands: dict[str, Callable[[str], None]] = {
            "model": self._switch,
            "attach": self._attach,
            "compact": self._compact,
            "usage": self._usage,
            "retry": self._retry,
            "new": self._new,
            "help": lambda _: self._display.note(_HELP, ""),
            "quit": self._quit,
        }
        self._editor = _editor(list(self._commands)) if sys.stdin.isatty() and sys.stdout.isatty() else None

    def use(self, target: Target) -> None:
        """If the new model cannot be had, the old one stays."""
        serving = ExitStack()
        self._model = serving.enter_context(target.open())
        self._serving.close()
        self._target, self._serving = target, serving

    def close(self) -> None:
        self._serving.close()
        self._conversation.close()

    def talk(self) -> None:
        self._greet()
        failed = False
        while True:
            try:
                self._handle(self._editor.prompt() if self._editor else input())
            except EOFError:
                break
            except KeyboardInterrupt:
                if not self._editor:
                    raise
                self._display.note("Ctrl-D or /quit leaves the chat.")
            except BrokenPipeError:
                raise
            except (ModelwireError, OSError, click.ClickException) as error:
                self._display.note(f"Error: {_explain(error)}", "red")
                failed = True
            finally:
                self._display.stop()
        if self._editor and self._conversation.history:
            self._display.note(f"Saved as {self._conversation.id}. Go on with --continue, or with --id.")
        if failed and not self._editor:  # Nobody was watching.
            raise click.exceptions.Exit(1)

    def _greet(self) -> None:
        if not self._editor:
            return
        note = self._display.note
        note(f"Chatting with {self._model}. /help lists the commands, and Ctrl-D leaves.")
        if self._options["tools"]:
            note(f"Tools: {', '.join(tool.name for tool in self._options['tools'])}")
        history = self._conversation.history
        if turns := [message for message in history if isinstance(message, UserMessage | AssistantMessage)]:
            note(f"Going on with {self._conversation.id}, which has {count(len(history), 'message')}:")
            for heading, body in map(describe_message, turns[-_RECAP_MESSAGES:]):
                note(f"  {shorten(f'{heading}: {body}', _RECAP_LENGTH)}")
            if not final_reply(history):
                note("The last turn was not finished. /retry finishes it.")

    def _handle(self, line: str) -> None:
        if typed := _COMMAND.fullmatch(line.strip()):
            name = {"exit": "quit", "?": "help", "": "help"}.get(typed[1].lower(), typed[1].lower())
            if name not in self._commands:
                known = [f"/{name}" for name in self._commands]
                raise ConfigurationError(describe_unknown("command", f"/{name}", known))
            self._commands[name](typed[2] or "")
        elif line.strip():
            history = self._conversation.history
            given = [message.text for message in history if isinstance(message, SystemMessage)]
            if self._system and self._system not in given:
                self._conversation.append(SystemMessage(self._system))
            text = line[1:] if re.match(r"//\S", line) else line
            self._conversation.append(UserMessage([*self._attachments, text]))
            self._attachments = []
            self._run()

    def _run(self) -> None:
        display = self._display
        display.wait()
        try:
            reply = self._conversation.run(
                self._client,
                self._model,
                on_event=display,
                approve=self._approve,
                session_id=self._conversation.id,
                **self._options,
            )
        except KeyboardInterrupt:
            if not self._editor:
                raise
            display.note("Cancelled.")
            return
        if reply.stop_reason in ("tool_use", "pause"):
            display.note("The model is still working after many rounds. /retry lets it go on.")
        elif reply.stop_reason == "stop" and not reply.text.strip():
            display.note("The model's reply had no text.")

    def _approve(self, call: ToolCall) -> bool:
        discard_typed_ahead()
        self._display.show_call(call)
        question = "Run this? [y/N] "
        try:
            answer = prompt(question) if self._editor else input(question)
        except EOFError:
            return False
        return answer.strip().lower() in ("y", "yes")

    def _switch(self, argument: str) -> None:
        if argument:
            target = _read_target.main(_words(argument), "/model", standalone_mode=False)
            if self._target.base_url and not (target.base_url or target.is_local or "/" in target.name):
                protocol = target.protocol or self._target.protocol
                target = replace(self._target, model=target.model, protocol=protocol)
            self.use(target)
        self._display.note(f"The model is {self._model}, on the {self._model.provider.protocol} protocol.")

    def _attach(self, argument: str) -> None:
        # A path is typed bare, spaces and all, or quoted as when a file is dropped on the terminal.
        paths = [argument] if os.path.isfile(os.path.expanduser(argument)) else _words(argument)
        if not paths or "-" in paths:
            raise ConfigurationError("/attach takes the names of files")
        attachments = [read_attachment(path) for path in paths]
        self._attachments += attachments
        self._display.note(f"{', '.join(paths)} will go with your next message.")
        seen = self._model.images or self._options["vision"]
        if not seen and any(isinstance(one, Image) for one in attachments):
            self._display.note(
                f"{self._model} cannot see images. Switch with /model, or start with --vision."
            )

    def _compact(self, _: str) -> None:
        self._display.wait()
        compaction = self._conversation.compact(self._client, self._model)
        self._display.note(
            f"The model now gets this in place of the earlier messages:\n{compaction.summary}"
            if compaction
            else "There is nothing to summarize yet."
        )

    def _usage(self, _: str) -> None:
        replies: defaultdict[str, list[AssistantMessage]] = defaultdict(list)
        for message in self._conversation.history:
            if isinstance(message, Compaction | MediaDescription):
                message = AssistantMessage((), origin=message.origin, usage=message.usage)
            if isinstance(message, AssistantMessage) and message.origin:
                replies[f"{message.origin.provider}/{message.origin.model}"].append(message)
        lines = [f"{model}: {_spending(model, messages)}" for model, messages in replies.items()]
        self._display.note("\n".join(lines) or "Nothing has been used yet.", "")

    def _retry(self, _: str) -> None:
        history = self._conversation.history
        if not history or final_reply(history):
            self._display.note("There is no unfinished turn.")
        else:
            self._run()

    def _new(self, _: str) -> None:
        old, self._conversation = self._conversation, open_new(self._database, None)
        old.close()
        self._attachments = []
        self._display.note(f"This is a new conversation, {self._conversation.id}.")

    def _quit(self, _: str) -> None:
        raise EOFError


def _editor(commands: list[str]) -> PromptSession[str]:
    from prompt_toolkit.key_binding import KeyBindings

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
    completions: dict[str, Any] = {f"/{name}": None for name in commands}
    completer = NestedCompleter({**completions, "/attach": PathCompleter(expanduser=True)})
    return PromptSession(
        "> ", key_bindings=keys, completer=completer, complete_while_typing=False, reserve_space_for_menu=0
    )


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError:  # An apostrophe in a name.
        return [text]


def _explain(error: Exception) -> str:
    if isinstance(error, ModelError):
        return f"{error}\n/retry tries again, and /model switches to another model."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.format_message() if isinstance(error, click.ClickException) else str(error)


def _spending(model: str, replies: list[AssistantMessage]) -> str:
    counted = [reply for reply in replies if reply.usage]
    total = total_usage([reply.usage for reply in counted])
    if total is None:
        return describe_usage(None)
    providers = []
    with suppress(ConfigurationError):  # A profile may have its own prices.
        providers.append(Target(model).provider())
    dollars = cost(counted, providers)
    parts = [
        count(len(counted), "request"),
        describe_usage(total),
        f"{total.cache_read_tokens / max(total.input_tokens, 1):.0%} cache hits",
        "cost unknown" if dollars is None else f"${dollars:.4f}",
    ]
    if uncounted := len(replies) - len(counted):
        parts.append(f"and {count(uncounted, 'request')} with no usage reported")
    return ", ".join(parts)
