"""Signing API requests in with `Authorization: Bearer <token>`."""

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions

from annotate.accounts.models import Token, User
from annotate.accounts.tokens import find_token


class TokenAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = find_token(key)
        if token is None:
            raise exceptions.AuthenticationFailed("This token is unknown or has been revoked.")
        return token.user, token


class _Scheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    """Describes the above in the OpenAPI schema."""

    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
