from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from annotate.analyses import views
from annotate.analyses.api import Analyses

pages: list[URLPattern | URLResolver] = [
    path("analyses/", views.index, name="list"),
    path("analyses/<int:pk>/", views.detail, name="detail"),
    path("analyses/<int:pk>/result.json", views.result_file, name="result"),
]

_router = SimpleRouter()
_router.register("analyses", Analyses, "analysis")
api: list[URLPattern | URLResolver] = [*_router.urls]
