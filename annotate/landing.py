"""Where someone lands after signing in."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotate.accounts.access import person
from annotate.web.reveals import reveals_nothing


@reveals_nothing
def home(request: HttpRequest) -> HttpResponse:
    return redirect("/studies/" if person(request).is_researcher else "/label/")
