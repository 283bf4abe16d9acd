from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from annotate.labelling import views
from annotate.labelling.api.preview import Preview
from annotate.labelling.api.views import Assignments, Studies, Verifications

pages: list[URLPattern | URLResolver] = [
    path("label/", views.home, name="home"),
    path("label/<int:study_id>/", views.screen, name="screen"),
    path("label/<int:study_id>/<uuid:public_id>/", views.screen, name="assignment"),
    path("label/<int:study_id>/verify/", views.verify, name="verify"),
    path("label/<int:study_id>/done/", views.done, name="done"),
    path("label/<int:study_id>/guideline/", views.guideline, name="guideline"),
    path("label/<int:study_id>/history/", views.history, name="history"),
]

_router = SimpleRouter()
_router.register("labelling/studies", Studies, "study")
_router.register("labelling/assignments", Assignments, "assignment")
_router.register("labelling/verifications", Verifications, "verification")
api: list[URLPattern | URLResolver] = [
    *_router.urls,
    path("studies/<int:study_id>/scheme/preview/", Preview.as_view(), name="preview"),
]
