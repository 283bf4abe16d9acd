from django.urls import URLPattern, URLResolver, include, path
from rest_framework.routers import SimpleRouter

from annotate.rating import views
from annotate.rating.api import ModelJobs

_pages = [
    path("", views.model_rater, name="model-rater"),
    path("<int:job_id>/", views.replies, name="replies"),
    path("<int:job_id>/cancel/", views.cancel, name="cancel"),
]
pages: list[URLPattern | URLResolver] = [path("studies/<int:study_id>/model/", include(_pages))]

_router = SimpleRouter(use_regex_path=False)
_router.register("studies/<int:study_id>/model-jobs", ModelJobs, "model-job")
api: list[URLPattern | URLResolver] = list(_router.urls)
