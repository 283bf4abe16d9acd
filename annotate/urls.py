"""Every route. Each app lists its `pages` and its `api`; they are named `app:…` and `api:app:…`."""

from importlib import import_module

from django.urls import include, path

from annotate import landing
from annotate.web import api_docs

APPS = (
    "accounts",
    "runs",
    "studies",
    "crowd",
    "labelling",
    "rating",
    "reports",
    "exports",
    "planning",
    "analyses",
    "explorer",
)
_routes = {app: import_module(f"annotate.{app}.urls") for app in APPS}
_api = [path("", include((routes.api, app))) for app, routes in _routes.items()]

urlpatterns = [
    path("", landing.home, name="home"),
    *(path("", include((routes.pages, app))) for app, routes in _routes.items()),
    path("api/v1/", include((_api, "api"))),
    *api_docs.urls,
]
handler400 = "annotate.web.errors.bad_request"
handler500 = "annotate.runs.views.health.server_error"
