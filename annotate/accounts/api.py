"""People, invitations and tokens in the API."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts import links, people, tokens
from annotate.accounts.access import person
from annotate.accounts.models import Link, Role, Token, User
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import validated


class PersonSerializer(serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = ["id", "username", "role", "is_model", "is_active", "last_login"]
        read_only_fields = ["username", "is_model", "last_login"]


class ModelRaterSerializer(serializers.Serializer[Any]):
    username = serializers.CharField(max_length=150)


class LinkSerializer(serializers.ModelSerializer[Link]):
    class Meta:
        model = Link
        fields = ["id", "role", "note", "user", "expires_at"]


class NewLinkSerializer(LinkSerializer):
    url = serializers.CharField(read_only=True, help_text="Shown this once.")

    class Meta(LinkSerializer.Meta):
        fields = [*LinkSerializer.Meta.fields, "url"]


class InvitedRoleSerializer(serializers.Serializer[Any]):
    role = serializers.ChoiceField(Role.choices)


class InviteSerializer(serializers.Serializer[Any]):
    role = serializers.ChoiceField(Role.choices)
    note = serializers.CharField(max_length=150, default="", allow_blank=True)
    days = serializers.IntegerField(
        min_value=1, max_value=links.MAX_DAYS, default=links.DEFAULT_DAYS
    )


class TokenSerializer(serializers.ModelSerializer[Token]):
    class Meta:
        model = Token
        fields = ["id", "name", "user", "created_at", "last_used_at"]
        read_only_fields = ["last_used_at"]
        extra_kwargs = {"user": {"required": False, "help_text": "A model rater, or yourself."}}


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


def _new_link(request: Request, link: Link, path: str) -> Response:
    url = links.full_address(path, request.build_absolute_uri("/"))
    return Response({**LinkSerializer(link).data, "url": url}, status=201)


@reveals_nothing
class People(viewsets.ReadOnlyModelViewSet[User]):
    queryset = User.objects.all()
    serializer_class = PersonSerializer
    filterset_fields = ["role", "is_model", "is_active"]

    @extend_schema(request=ModelRaterSerializer, responses={201: PersonSerializer})
    def create(self, request: Request) -> Response:
        """Add a model rater. People join by invitation."""
        rater = people.add_model_rater(validated(ModelRaterSerializer, request)["username"])
        return Response(PersonSerializer(rater).data, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        """Change a role, or deactivate or reactivate someone."""
        changes = validated(PersonSerializer, request, partial=True)
        return Response(PersonSerializer(people.change(self.get_object(), **changes)).data)

    @extend_schema(request=None, responses={201: NewLinkSerializer})
    @action(["POST"], detail=True, url_path="password-reset")
    @reveals_nothing
    def password_reset(self, request: Request, pk: str) -> Response:
        return _new_link(request, *links.password_reset(self.get_object(), person(request)))

    @action(["GET"], detail=False, permission_classes=[IsAuthenticated])
    @reveals_nothing
    def me(self, request: Request) -> Response:
        return Response(PersonSerializer(person(request)).data)


@reveals_nothing
class Invitations(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[Link]):
    """Invitations and password resets that still work."""

    serializer_class = LinkSerializer
    filterset_fields = ["role"]

    def get_queryset(self) -> QuerySet[Link]:
        return links.live_links()

    @extend_schema(request=InviteSerializer, responses={201: NewLinkSerializer})
    def create(self, request: Request) -> Response:
        data = validated(InviteSerializer, request)
        return _new_link(request, *links.invite(by=person(request), **data))

    @extend_schema(request=InvitedRoleSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the role that an invitation gives. Its link stays the same."""
        link = links.change_role(self.get_object(), **validated(InvitedRoleSerializer, request))
        return Response(LinkSerializer(link).data)

    def perform_destroy(self, instance: Link) -> None:
        links.withdraw(Link.objects.filter(pk=instance.pk))


@reveals_nothing
class Tokens(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[Token]):
    """Your API tokens and, for an admin, those of model raters."""

    queryset = Token.objects.none()
    serializer_class = TokenSerializer
    permission_classes = [IsAuthenticated]

    def get_queryset(self) -> QuerySet[Token]:
        return tokens.managed_by(person(self.request))

    @extend_schema(responses={201: NewTokenSerializer})
    def create(self, request: Request) -> Response:
        data = validated(TokenSerializer, request)
        token, secret = tokens.issue_as(person(request), data.get("user"), data["name"])
        return Response({**TokenSerializer(token).data, "token": secret}, status=201)
