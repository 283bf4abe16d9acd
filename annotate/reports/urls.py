from django.urls import URLPattern, URLResolver, include, path
from rest_framework.viewsets import ViewSetMixin

from annotate.reports import views
from annotate.reports.api import Carelessness, Comparison, Report

_pages = [
    path("", views.results, name="results"),
    path("agreement/", views.agreement, name="agreement"),
    path("sensitivity/", views.sensitivity, name="sensitivity"),
    path("sources/", views.sources, name="sources"),
    path("questions/", views.questions, name="questions"),
    path("experts/", views.experts, name="experts"),
    path("model/", views.model, name="model"),
    path("keys/", views.keys, name="keys"),
    path("paper/", views.paper, name="paper"),
    path("carelessness/", views.carelessness, name="carelessness"),
]
pages: list[URLPattern | URLResolver] = [
    path("studies/compare/", views.compare_studies, name="compare"),
    path("studies/<int:study_id>/report/", include(_pages)),
]


def _get(view: type[ViewSetMixin], route: str, action: str, prefix: str = "") -> URLPattern:
    return path(route, view.as_view({"get": action}), name=prefix + action)


_api = [
    _get(Report, "", "results"),
    *(_get(Report, f"{part}/", part) for part in ("agreement", "sensitivity", "keys", "paper")),
    _get(Report, "sources/", "sources"),
    _get(Report, "questions/", "questions"),
    _get(Report, "experts/", "experts"),
    _get(Report, "model/", "model"),
    _get(Report, "figures/<slug:name>/<slug:form>/", "figure"),
    _get(Carelessness, "carelessness/", "carelessness"),
]
api: list[URLPattern | URLResolver] = [
    _get(Comparison, "studies/compare/", "results", "compare-"),
    _get(Comparison, "studies/compare/figure/<slug:form>/", "figure", "compare-"),
    path("studies/<int:study_id>/report/", include(_api)),
]
