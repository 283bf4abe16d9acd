from django.urls import URLPattern, URLResolver, path

from annotate.studies.views import unblind

pages: list[URLPattern | URLResolver] = [
    path("studies/<int:study_id>/unblind/", unblind.unblind, name="unblind"),
]
api: list[URLPattern | URLResolver] = []
