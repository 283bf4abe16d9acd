"""The admin's pages: inviting people, and setting what they may do."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotate.accounts import links, people, tokens
from annotate.accounts.access import admins, person
from annotate.accounts.forms import InviteForm, ModelRaterForm, PersonForm, RoleForm
from annotate.accounts.models import Link, Role, User
from annotate.web.forms import posted, valid_data
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing


@admins
@never_cache
@reveals_nothing
def everyone(request: HttpRequest) -> HttpResponse:
    form = InviteForm(posted(request))
    if form.is_valid():
        return _show_link(request, *links.invite(by=person(request), **form.cleaned_data))
    # Participants come by the hundred, and are listed in their studies.
    accounts = User.objects.filter(is_participant=False)
    context = {
        "form": form,
        "rater_form": ModelRaterForm(),
        "page": page_of(request, accounts.order_by("-is_active", "is_model", "username")),
        "links": links.live_links().select_related("user"),
        "roles": Role.choices,
    }
    return render(request, "accounts/people.html", context)


@admins
@require_POST
@reveals_nothing
def change(request: HttpRequest, user_id: int) -> HttpResponse:
    data = valid_data(PersonForm(request.POST))
    user = people.change(get_object_or_404(User, pk=user_id), **data)
    state = f"an active {user.role}" if user.is_active else "deactivated; their labels are kept"
    messages.success(request, f"{user} is {state}.")
    return redirect("home" if user == request.user else "accounts:people")


@admins
@require_POST
@never_cache
@reveals_nothing
def reset(request: HttpRequest, user_id: int) -> HttpResponse:
    user = get_object_or_404(User, pk=user_id)
    return _show_link(request, *links.password_reset(user, person(request)))


@admins
@require_POST
@reveals_nothing
def withdraw(request: HttpRequest, link_id: int) -> HttpResponse:
    links.withdraw(links.live_links().filter(pk=link_id))
    messages.success(request, "The link no longer works.")
    return redirect("accounts:people")


@admins
@require_POST
@reveals_nothing
def change_invitation(request: HttpRequest, link_id: int) -> HttpResponse:
    link = get_object_or_404(Link, pk=link_id)
    links.change_role(link, **valid_data(RoleForm(request.POST)))
    messages.success(request, f"The same link now gives the role of {link.role}.")
    return redirect("accounts:people")


@admins
@require_POST
@never_cache
@reveals_nothing
def add_model_rater(request: HttpRequest) -> HttpResponse:
    rater = people.add_model_rater(valid_data(ModelRaterForm(request.POST))["username"])
    token, secret = tokens.issue_token(rater, "Labelling")
    return render(request, "accounts/new_token.html", {"token": token, "secret": secret})


def _show_link(request: HttpRequest, link: Link, path: str) -> HttpResponse:
    address = links.full_address(path, request.build_absolute_uri("/"))
    return render(request, "accounts/new_link.html", {"link": link, "address": address})
