"""A leading `<think>` section, on servers that leave it in the text."""

from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkSplitter:
    """Splits streamed text into thinking and answer. What may be the start of a tag is held back."""

    def __init__(self) -> None:
        self._place: Literal["before", "inside", "after"] = "before"
        self._blank: list[str] = []
        self._held = ""

    def split(self, text: str) -> tuple[str, str]:
        """The thinking and the answer that `text` adds."""
        text, self._held = self._held + text, ""
        if self._place == "before":
            start = text.lstrip()
            self._blank.append(text[: len(text) - len(start)])
            if start.startswith(_OPEN):
                self._place, text = "inside", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start):
                self._held = start
                return "", ""
            else:
                self._place, text = "after", "".join(self._blank) + start
        if self._place == "after":
            return "", text
        thinking, closed, answer = text.partition(_CLOSE)
        if closed:
            self._place = "after"
        elif (cut := thinking.rfind("<")) >= 0 and _CLOSE.startswith(thinking[cut:]):
            thinking, self._held = thinking[:cut], thinking[cut:]
        return thinking, answer

    def rest(self) -> tuple[str, str]:
        """What was held back, now that no more will come."""
        return ("", "".join(self._blank) + self._held) if self._place == "before" else (self._held, "")
