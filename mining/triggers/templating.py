"""A conversation as a model reads it: its template's text and tokens, and whose each token is."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mining.arrays import Array
from mining.corpus.conversations import Conversation, Message
from mining.errors import UserError
from mining.models.encoding import encode_whole
from mining.records import ROLES
from mining.triggers.sentences import TEMPLATE

Content = tuple[int, int, int]
"""A message's number, and where its content starts and ends in the rendering."""

# Noncharacters, which Unicode keeps for a program's own use.
_OPENS, _CLOSES, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_MARK = re.compile(f"([{_OPENS}{_CLOSES}])([0-9]{{1,9}}){_END}")
_PRIVATE_USE = 0x100000


@dataclass(frozen=True)
class Templated:
    text: str
    ids: Array
    offsets: Array
    """[tokens, 2]"""
    roles: Array
    """[tokens]: as in a `SentenceTable`."""
    lost_turns: int = 0
    """Those with content that the template does not show."""


@dataclass(frozen=True)
class ChatTemplate:
    """What rendering needs of a tokenizer. With no `source`, a conversation is its plain text."""

    source: str
    source_with_tools: str
    variables: dict[str, str]
    specials: dict[int, str]
    start_id: int | None

    @classmethod
    def of(cls, tokenizer: Any, start_id: int | None) -> Self:
        named = tokenizer.chat_template
        if not isinstance(named, dict):
            named = {"default": named or ""}
        source = named.get("default", "")
        added = tokenizer.backend_tokenizer.get_added_tokens_decoder()
        specials = {id: token.content for id, token in added.items() if token.special}
        variables = dict(tokenizer.special_tokens_map)
        return cls(source, named.get("tool_use", source), variables, specials, start_id)

    @property
    def account(self) -> str:
        if self.source:
            dated = " It may print the day's date, so a run on another day can differ a little."
            return "Conversations are rendered by the model's chat template." + dated * (
                "strftime_now" in self.source
            )
        return (
            "The model has no chat template, so conversations are plain text: each turn as "
            "“role: content”, with a line break between turns."
        )

    def render(self, conversation: Conversation, where: str) -> str:
        """With its start token, if the template writes one. `where` names it in an error."""
        if not self.source:
            return str(conversation)
        from transformers.utils.chat_template_utils import render_jinja_template

        tools = conversation.tools or None
        source = self.source_with_tools if tools else self.source
        variables: dict[str, Any] = self.variables
        try:
            rendered = render_jinja_template(
                [conversation.messages], tools=tools, chat_template=source, **variables
            )
        # A template is a program, which may raise anything at a conversation that it dislikes.
        except Exception as error:
            raise UserError(
                f"The model's chat template refuses the conversation in {where}: "
                f"{str(error)[:300].rstrip('.')}. Mend or remove it, or choose another model."
            ) from error
        return str(rendered[0][0])

    def apply(self, backend: Any, conversation: Conversation, where: str) -> Templated:
        """Less the start token, which every forward pass puts back."""
        if self.source:
            text, ids, offsets, contents = self._encode(backend, conversation, where)
        else:
            text, contents = str(conversation), list(_plain_contents(conversation.messages))
            ids, offsets = encode_whole(backend, text)
        roles = np.full(len(ids), TEMPLATE, np.uint8)
        for number, start, end in contents:
            role = conversation.messages[number]["role"]
            first = np.searchsorted(offsets[:, 1], start, side="right")
            code = ROLES.index(role if role in ROLES[1:] else "other")
            roles[first : np.searchsorted(offsets[:, 0], end)] = code
        roles[np.isin(ids, list(self.specials))] = TEMPLATE
        spoken = {n for n, each in enumerate(conversation.messages) if each["content"].strip()}
        lost = len(spoken - {number for number, _, _ in contents})
        if len(ids) > 1 and ids[0] == self.start_id:
            cut = int(offsets[0, 1])
            return Templated(text[cut:], ids[1:], (offsets[1:] - cut).clip(0), roles[1:], lost)
        return Templated(text, ids, offsets, roles, lost)

    def _encode(
        self, backend: Any, conversation: Conversation, where: str
    ) -> tuple[str, Array, Array, list[Content]]:
        """A special token that a message spells is disguised until the template's are found."""
        disguises: dict[int, int] = {}

        def disguise(found: re.Match[str]) -> str:
            first = ord(found[0][0])
            disguises[code := _PRIVATE_USE + first % 0xFFFE] = first
            return chr(code) + found[0][1:]

        safe = conversation.changed(lambda text: self._spellings.sub(disguise, text))
        disguised = self.render(safe, where)
        contents = self._contents(safe, disguised, where)
        ids, offsets = encode_whole(backend, disguised, specials=True)
        if not disguises:
            return disguised, ids, offsets, contents
        text, pieces = disguised.translate(disguises), []
        special = np.isin(ids, list(self.specials))
        for run in np.split(np.arange(len(ids)), np.flatnonzero(np.diff(special)) + 1):
            start, end = offsets[run[0], 0], offsets[run[-1], 1]
            if text[start:end] == disguised[start:end]:
                pieces.append((ids[run], offsets[run]))
            else:
                own_ids, own_offsets = encode_whole(backend, text[start:end])
                pieces.append((own_ids, own_offsets + start))
        ids, offsets = map(np.concatenate, zip(*pieces, strict=True))
        return text, ids, offsets, contents

    @cached_property
    def _spellings(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.specials.values())) or "(?!)")

    def _contents(self, conversation: Conversation, text: str, where: str) -> list[Content]:
        """Found by rendering again with marks round each, inside its spaces if those are cut."""
        for trim in (str, str.lstrip, str.rstrip, str.strip):
            marked = [_marked(n, each, trim) for n, each in enumerate(conversation.messages)]
            again = self.render(Conversation.of(marked, conversation.tools), where)
            if _MARK.sub("", again) == text:
                return list(_between_marks(again, text, conversation.messages))
        return list(_searched(text, conversation.messages))


def _plain_contents(messages: list[Message]) -> Iterator[Content]:
    end = -1
    for number, message in enumerate(messages):
        start = end + len(f"\n{message['role']}: ")
        end = start + len(message["content"])
        if end > start:
            yield number, start, end


def _marked(number: int, message: Message, trim: Callable[[str], str]) -> Message:
    content = message["content"]
    core = trim(content)
    marked = f"{_OPENS}{number}{_END}{core}{_CLOSES}{number}{_END}"
    return message | {"content": content.replace(core, marked, 1)} if core else message


def _between_marks(marked: str, text: str, messages: list[Message]) -> Iterator[Content]:
    """A template may cut one end off a message, as many do with a model's reasoning."""
    opened: dict[int, int] = {}
    removed = 0
    for mark in _MARK.finditer(marked):
        number, place = int(mark[2]), mark.start() - removed
        removed += len(mark[0])
        if mark[1] == _OPENS:
            opened[number] = place
        elif number in opened:
            yield number, opened.pop(number), place
        elif size := _shared(text[:place][::-1], messages[number]["content"].strip()[::-1]):
            yield number, place - size, place
    for number, place in opened.items():
        if size := _shared(text[place:], messages[number]["content"].strip()):
            yield number, place, place + size


def _shared(text: str, content: str) -> int:
    """How many first characters they share, but for spaces at the end of those."""
    differing = (n for n, (a, b) in enumerate(zip(text, content, strict=False)) if a != b)
    return len(content[: next(differing, len(text))].rstrip())


def _searched(text: str, messages: list[Message]) -> Iterator[Content]:
    """For a template that looks at how a message begins or ends, and so is misled by marks."""
    end = 0
    for number, message in enumerate(messages):
        core = message["content"].strip()
        if core and (start := text.find(core, end)) >= 0:
            end = start + len(core)
            yield number, start, end
