from django.urls import URLPattern, URLResolver, path

from annotate.planning import views
from annotate.planning.api import Plans

pages: list[URLPattern | URLResolver] = [
    path("studies/new/plan/", views.draft, name="draft"),
    path("studies/<int:study_id>/plan/", views.plan, name="plan"),
]
api: list[URLPattern | URLResolver] = [
    path("plan/", Plans.as_view({"get": "plan"}), name="plan"),
    path("studies/<int:study_id>/plan/", Plans.as_view({"get": "study"}), name="study"),
]
