from django.urls import URLPattern, URLResolver, include, path
from rest_framework.routers import SimpleRouter

from annotate.studies.api.adjudication import Tasks
from annotate.studies.api.corrections import Carelessness, Exclusions, History
from annotate.studies.api.study import Guidelines, Members, PracticeKeys, Studies
from annotate.studies.views import (
    adjudication,
    design,
    exclusions,
    history,
    raters,
    study,
    teaching,
    unblind,
)

_of_a_study = [
    path("", study.detail, name="detail"),
    path("settings/", study.settings, name="settings"),
    path("design/", design.design, name="design"),
    path("design/file/", design.download, name="design-file"),
    path("state/", study.set_state, name="state"),
    path("archive/", study.archive, name="archive"),
    path("unblind/", unblind.unblind, name="unblind"),
    path("raters/", raters.raters, name="raters"),
    path("raters/<int:member_id>/remove/", raters.remove, name="remove-rater"),
    path("exclusions/", exclusions.listing, name="exclusions"),
    path("exclusions/<int:exclusion_id>/undo/", exclusions.undo, name="undo-exclusion"),
    path("history/", history.history, name="history"),
    path("history/<int:event_id>/take-back/", history.take_back, name="take-back"),
    path("guideline/", teaching.guideline, name="guideline"),
    path("guideline/edit/", teaching.edit_guideline, name="edit-guideline"),
    path("practice/", teaching.practice, name="practice"),
    path("practice/new/", teaching.new_practice_key, name="new-practice-key"),
    path("practice/<int:key_id>/retire/", teaching.retire_practice_key, name="retire-practice-key"),
    path("adjudicate/", adjudication.queue, name="disputes"),
    path("adjudicate/next/", adjudication.next_key, name="next-dispute"),
    path("adjudicate/<int:task_id>/", adjudication.key, name="adjudicate"),
]
pages: list[URLPattern | URLResolver] = [
    path("studies/", study.studies, name="list"),
    path("unblind/", unblind.look, name="look"),
    path("studies/new/", study.new, name="new"),
    path("studies/<int:study_id>/", include(_of_a_study)),
]

_router = SimpleRouter(use_regex_path=False)
_router.register("studies", Studies, "study")
_router.register("studies/<int:study_id>/members", Members, "member")
_router.register("studies/<int:study_id>/guidelines", Guidelines, "guideline")
_router.register("studies/<int:study_id>/practice-keys", PracticeKeys, "practice-key")
_router.register("studies/<int:study_id>/tasks", Tasks, "task")
_router.register("studies/<int:study_id>/exclusions", Exclusions, "exclusion")
_router.register("studies/<int:study_id>/carelessness", Carelessness, "carelessness")
_router.register("studies/<int:study_id>/history", History, "history")
api: list[URLPattern | URLResolver] = list(_router.urls)
