"""Conversations, from the shapes in which they are published to the one that templates take."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from mining.corpus.tables import fold
from mining.errors import UserError
from mining.json_depth import parse_json

Message = dict[str, Any]
"""A `role` and its `content`, both text, and whatever else a template may read."""

NAMES = ("messages", "conversations", "conversation")
SYSTEM_NAMES = ("system", "system_prompt")
TOOL_NAMES = ("tools", "functions")
SPEAKER_NAMES = ("role", "from", "speaker")
_CONTENT_NAMES = ("content", "value", "text")
_PASSED_ON = ("name", "tool_calls", "tool_call_id", "reasoning_content", "thinking")
_ROLES = {
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "bot", "model"), "assistant"),
    **dict.fromkeys(("function_call", "function-call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("function_response", "function-response", "tool_response"), "tool"),
    "system": "system",
}


class Conversation(str):
    """As text, it is its turns in order, as `role: content`, with a line break between them."""

    messages: list[Message]
    tools: list[Any]

    @classmethod
    def of(cls, messages: list[Message], tools: list[Any]) -> Self:
        made = cls("\n".join(f"{each['role']}: {each['content']}" for each in messages))
        made.messages, made.tools = messages, tools
        return made

    def changed(self, change: Callable[[str], str]) -> Self:
        """With `change` made to every text in it."""

        def within(value: Any) -> Any:
            if isinstance(value, dict):
                return {change(str(name)): within(item) for name, item in value.items()}
            if isinstance(value, list):
                return [within(item) for item in value]
            return change(value) if isinstance(value, str) else value

        return self.of(within(self.messages), within(self.tools))

    @property
    def is_silent(self) -> bool:
        return not any(each["content"].strip() for each in self.messages)


def conversation_in(value: Any, name: str, row: Mapping[Any, Any]) -> Conversation | None:
    """The conversation that a row's field holds, if it does, with the row's system and tools."""
    turns = _parsed(value) if name.casefold() in NAMES else value
    if not (isinstance(turns, list) and turns):
        return None
    messages = [message for turn in turns if (message := _message(turn))]
    if len(messages) < len(turns):
        return None
    system = _first(row, SYSTEM_NAMES)
    if isinstance(system, str) and system.strip() and messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": system})
    tools = _plain(_parsed(_first(row, TOOL_NAMES)))
    tools = tools if isinstance(tools, list) else [tools]
    return Conversation.of(messages, [t for t in map(_parsed, tools) if isinstance(t, dict)])


def conversation_column(file: str, samples: Mapping[str, Sequence[str]]) -> str:
    """The column to read, if any holds conversations."""
    found = [n for n, texts in samples.items() if any(isinstance(t, Conversation) for t in texts)]
    found = [name for name in found if fold(name) in NAMES] or found
    if len(found) > 1:
        names = ", ".join(found[:10]).encode(errors="replace").decode().replace("\0", "")
        raise UserError(
            f"Several columns of {file} hold conversations. Choose one with the “column” option "
            f"(--column): {names}."
        )
    return found[0] if found else ""


def _message(turn: Any) -> Message | None:
    if not isinstance(turn, dict) or not isinstance(role := _first(turn, SPEAKER_NAMES), str):
        return None
    content = _first(turn, _CONTENT_NAMES)
    others = {name: _plain(turn[name]) for name in _PASSED_ON if turn.get(name)}
    if "tool_calls" in others:
        others["tool_calls"] = _parsed(others["tool_calls"])
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "".join(part for part in parts if isinstance(part, str))
    elif content is None:
        if not any(str(name).casefold() in (*_CONTENT_NAMES, "tool_calls") for name in turn):
            return None
    elif not isinstance(content, str):
        content = json.dumps(content, ensure_ascii=False, default=str)
    return {"role": _ROLES.get(role.strip().casefold(), role), "content": content or "", **others}


def _first(fields: Mapping[Any, Any], names: Iterable[str]) -> Any:
    known = {str(name).casefold(): value for name, value in fields.items() if value is not None}
    return next((known[name] for name in names if name in known), None)


def _parsed(value: Any) -> Any:
    """Tables, and many data sets, hold a list as a string of JSON."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return parse_json(value, "it", strict=False)
        except ValueError:
            return value
    return value


def _plain(value: Any) -> Any:
    """As JSON's own types. Arrow gives every record the fields of all, so nulls are left out."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)
