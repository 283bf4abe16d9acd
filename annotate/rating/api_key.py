"""The API key, which lives in the environment alone, and the one endpoint that it goes to."""

from annotate.environment import setting
from annotate.rating.options import checked_endpoint
from mining.errors import UserError


def keyed_endpoint() -> str:
    """The endpoint that the operator has set the key for, if any."""
    return setting("KEYLORE_RATER_ENDPOINT", "", _endpoint, "an address such as https://host/v1")


def api_key_for(endpoint: str, *, typed_by_operator: bool = False) -> str:
    """Empty if there is none for it.

    Whoever types a command has set the key for its endpoint, unless they have named another. An
    admin in the browser has not, and must not be able to collect the key at a server of their own.
    """
    if (keyed_endpoint() or (endpoint if typed_by_operator else "")) != endpoint:
        return ""
    return setting("KEYLORE_RATER_KEY", "", _key, "one word of ASCII letters, digits and signs")


def _endpoint(text: str) -> str:
    try:
        return checked_endpoint(text)
    except UserError as error:
        raise ValueError from error


def _key(text: str) -> str:
    # The HTTP library would refuse it too, but with the key in its message.
    if not all("!" <= each <= "~" for each in text):
        raise ValueError
    return text
