"""Joining by a link, and one's own password and tokens."""

from axes.utils import reset as forget_failures
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotate.accounts import links, tokens
from annotate.accounts.access import person
from annotate.accounts.forms import JoinForm, TokenForm
from annotate.accounts.models import User
from annotate.web.forms import posted, valid_data
from annotate.web.reveals import reveals_nothing
from mining.errors import UserError


@login_not_required
@never_cache
@reveals_nothing
def join(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        link = links.find_link(secret)
    except UserError as error:
        return render(request, "accounts/spent_link.html", {"reason": error}, status=400)
    form = (
        SetPasswordForm(link.user, posted(request))
        if link.user
        else JoinForm(posted(request), instance=User(role=link.role))
    )
    if not form.is_valid():
        return render(request, "accounts/join.html", {"form": form, "link": link})
    with transaction.atomic():
        links.spend(link)
        user = form.save()
    forget_failures(username=user.username)
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    messages.success(request, f"You are signed in. Next time, sign in as “{user}”.")
    return redirect("home")


@reveals_nothing
def account(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form = PasswordChangeForm(user, posted(request))
    form.fields["old_password"].widget.attrs["autofocus"] = False
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed, and your other sign-ins have ended.")
        return redirect("accounts:account")
    context = {"form": form, "token_form": TokenForm(), "tokens": tokens.managed_by(user)}
    return render(request, "accounts/account.html", context)


@require_POST
@never_cache
@reveals_nothing
def new_token(request: HttpRequest) -> HttpResponse:
    data = valid_data(TokenForm(request.POST))
    token, secret = tokens.issue_as(person(request), data["user"], data["name"])
    return render(request, "accounts/new_token.html", {"token": token, "secret": secret})


@require_POST
@reveals_nothing
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    get_object_or_404(tokens.managed_by(person(request)), pk=token_id).delete()
    messages.success(request, "The token is revoked.")
    return redirect("accounts:account")
