"""What an admin chooses when starting a model rater. It loads no Django, for the command's help."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from mining.errors import UserError
from mining.options import option
from mining.storable import checked_text

MAX_NAME, MAX_ENDPOINT = 200, 500


@dataclass(frozen=True)
class Options:
    keys_per_layer: int = option(
        0,
        "Bring each layer up to this many keys with more of the run’s, drawn at random. People "
        "get none of them. 0 draws no more.",
        low=0,
        high=10**6,
    )
    trial: int = option(0, "Ask about only this many keys. 0 is all.", low=0, high=10**7)
    token_cap: int = option(
        0, "Begin no further key once this many tokens are used. 0 is no cap.", low=0, high=10**12
    )
    concurrency: int = option(4, "Requests under way at once.", low=1, high=64)
    reply_tokens: int = option(2000, "The longest reply, in tokens.", low=1, high=10**6)
    temperature: float = option(0.0, "Above 0, the study’s seed is sent too.", low=0, high=2)
    timeout: float = option(300.0, "Seconds to wait for a reply.", low=0.01, high=3600)
    attempts: int = option(3, "Replies to ask for before a key counts as failed.", low=1, high=10)
    json_schema: bool = option(
        True, "Send the answer’s JSON schema, unless the endpoint refuses it."
    )
    reasoning: bool = option(
        False, "For OpenAI’s reasoning models: send max_completion_tokens, and no temperature."
    )


@dataclass
class Order:
    """One model at one endpoint, and what to ask of it."""

    endpoint: str
    model: str
    name: str = ""
    """The rater's, by default the model's. A name that the study knows takes up what is left."""
    verify: bool = False
    options: Options = field(default_factory=Options)

    def __post_init__(self) -> None:
        self.endpoint = checked_endpoint(self.endpoint)
        self.model = checked_text(self.model).strip()
        self.name = checked_text(self.name).strip() or self.model
        if not self.model or max(len(self.model), len(self.name)) > MAX_NAME:
            raise UserError(f"The names of the model and the rater take 1 to {MAX_NAME} letters.")


def checked_endpoint(given: str) -> str:
    """No message repeats the address, which could hold a secret."""
    text = given.strip().rstrip("/")
    wanted = "The endpoint must be an address such as http://127.0.0.1:8080/v1."
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or len(text) > MAX_ENDPOINT or not all("!" <= each <= "~" for each in text):
        raise UserError(wanted)
    if "@" in parts.netloc or "?" in text or "#" in text:
        raise UserError(
            "An endpoint is stored and exported, so it may have no user, password or query. "
            "Put the key in KEYLORE_RATER_KEY."
        )
    if parts.path.endswith("/chat/completions"):
        raise UserError(f"{wanted} Leave out /chat/completions.")
    return parts._replace(netloc=parts.netloc.lower()).geturl()
