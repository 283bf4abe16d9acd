"""One request to an OpenAI-compatible endpoint, through the official client."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from annotate.rating.options import Options
from mining.storable import storable

RETRIES = 3
"""The client's own, after 408, 409, 429, 5xx and time-outs. It obeys Retry-After."""
MAX_REPLY = 200_000
"""In characters. A longer reply is kept up to there, and counts as cut off."""
_SHORTEST_SECRET = 8
"""Local servers take a word such as “none”, which a reply may well hold by chance."""
_TELLING_PART = 6
"""So many of the key's characters in a row."""
_NO_SCHEMA = re.compile("response_format|json_schema")
_FOR_REASONING = re.compile("Unsupported (parameter|value): .{0,2}(max_tokens|temperature)")

_Count = Annotated[int, Field(ge=0, lt=2**31)] | None


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: _Count = None
    completion_tokens: _Count = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: Any = None

    @property
    def counts(self) -> _Usage:
        """Counts that make no sense are unknown, and must not cost a reply that was paid for."""
        try:
            return _Usage.model_validate(self.usage)
        except ValidationError:
            return _Usage()


@dataclass
class Reply:
    """Nothing in it holds the API key."""

    text: str = ""
    finish_reason: str = ""
    served_by: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    error: str = ""
    outage: str = ""
    """Why the model gave no reply, in words that quote nothing from the endpoint."""
    fatal: bool = False
    """No other key would fare better."""
    garbled: bool = False
    """It came as a success, so the client has not tried again."""


class Endpoint:
    """Threads may share one."""

    def __init__(self, url: str, model: str, api_key: str, options: Options, seed: int) -> None:
        # The client would take a key, an address and headers from these. They are another
        # program's, and were not set for this endpoint.
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            os.environ.pop(name, None)
        import openai

        # A redirect would take the text to a host that nobody named, and a proxy can read all of
        # a request over plain HTTP.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=url.startswith("https:"))
        self._client = openai.OpenAI(
            base_url=url,
            api_key=api_key or "none",
            timeout=options.timeout,
            max_retries=RETRIES,
            http_client=http,
        )
        self._key, self._options = api_key, options
        self.sends_schema, self._has_replied = options.json_schema, False
        self._settings: dict[str, Any] = {"model": model}
        if not api_key:
            self._settings["extra_headers"] = {"Authorization": openai.omit}
        if options.reasoning:
            self._settings["max_completion_tokens"] = options.reply_tokens
        else:
            self._settings |= {"max_tokens": options.reply_tokens}
            self._settings |= {"temperature": options.temperature}
            self._settings |= {"seed": seed} if options.temperature else {}

    def close(self) -> None:
        self._client.close()

    def ask(self, instructions: str, prompt: str, schema: dict[str, Any]) -> Reply:
        import openai

        said = {"system": instructions, "user": prompt}
        body = dict(self._settings)
        body["messages"] = [{"role": role, "content": text} for role, text in said.items()]
        if self.sends_schema:
            shape = {"name": "answer", "schema": schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        try:
            raw = self._client.chat.completions.with_raw_response.create(**body).text
        except openai.APIStatusError as error:
            status, why = error.status_code, str(error.body or "")
            if "response_format" in body and status in (400, 422) and _NO_SCHEMA.search(why):
                # The instructions give the shape too. Once the schema is taken, it is not at fault.
                self.sends_schema = self.sends_schema and self._has_replied
                if not self.sends_schema:
                    return self.ask(instructions, prompt, schema)
            return self._refused(status, why)
        except openai.APITimeoutError:
            return _outage(f"No reply came within {self._options.timeout:g} seconds.")
        except openai.APIConnectionError as error:
            cause = self._redacted(str(error.__cause__ or ""))[:300]
            return _outage("The endpoint could not be reached.", cause)
        try:
            return self._read(_Completion.model_validate_json(raw))
        except ValidationError:
            reply = _outage("What the endpoint sent is not a chat completion.")
            reply.text, reply.garbled = self._redacted(raw)[:MAX_REPLY], True
            return reply

    def _read(self, completion: _Completion) -> Reply:
        self._has_replied = True
        choice, usage = completion.choices[0], completion.counts
        text = self._clean(choice.message.text)
        reason = "length" if len(text) > MAX_REPLY else self._clean(choice.finish_reason or "")
        served_by = self._clean(completion.model or "")[:200]
        counts = usage.prompt_tokens, usage.completion_tokens
        return Reply(text[:MAX_REPLY], reason[:200], served_by, *counts)

    def _refused(self, status: int, body: str) -> Reply:
        remedy = ""
        if status in (401, 403):
            # Their message often quotes part of the key.
            body = ""
            remedy = (
                " It refused the key in KEYLORE_RATER_KEY."
                if self._key
                else " No key was sent. Set KEYLORE_RATER_KEY, and KEYLORE_RATER_ENDPOINT to "
                "this endpoint."
            )
        elif status == 404:
            remedy = " Check the model’s name, and that the endpoint ends in /v1."
        elif status == 400 and not self._options.reasoning and _FOR_REASONING.search(body):
            remedy = " This is a reasoning model: turn on that setting, or give --reasoning."
        elif status < 400:
            remedy = " Redirects are not followed: name the endpoint’s own address."
        reply = _outage(f"The endpoint answered {status}.{remedy}", self._redacted(body)[:500])
        reply.fatal = bool(remedy)
        return reply

    def _clean(self, text: str) -> str:
        text = str(storable(text))
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _redacted(self, error: str) -> str:
        """An error may quote the key cut short, masked or escaped, so words with part of it go."""
        key, size = self._key, min(len(self._key), _TELLING_PART)
        parts = {key[at : at + size] for at in range(len(key) - size + 1)} - {""}
        return re.sub(
            r"\S+",
            lambda word: "[key]" if any(part in word[0] for part in parts) else word[0],
            storable(error),
        )


def _outage(summary: str, detail: str = "") -> Reply:
    return Reply(error=f"{summary} {detail}".strip(), outage=summary)
