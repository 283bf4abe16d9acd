from django.urls import URLPattern, URLResolver, include, path
from rest_framework.routers import SimpleRouter

from annotate.crowd.api import Links, Participants
from annotate.crowd.views import admin, participant

_of_a_study = [
    path("", admin.crowd, name="crowd"),
    path("links/new/", admin.new_link, name="new-link"),
    path("links/<int:study_link_id>/", admin.edit_link, name="edit-link"),
    path("links/<int:study_link_id>/withdraw/", admin.withdraw_link, name="withdraw-link"),
    path("payments/", admin.payments, name="payments"),
    path("<int:participant_id>/return/", admin.new_return_address, name="new-return-address"),
    path("<int:participant_id>/erase/", admin.erase, name="erase"),
]
pages: list[URLPattern | URLResolver] = [
    path("take-part/", participant.way, name="way"),
    path("take-part/<slug:secret>/", participant.arrive, name="arrive"),
    path("return/<slug:secret>/", participant.come_back, name="return"),
    path("studies/<int:study_id>/crowd/", include(_of_a_study)),
]

_router = SimpleRouter(use_regex_path=False)
_router.register("studies/<int:study_id>/links", Links, "link")
_router.register("studies/<int:study_id>/participants", Participants, "participant")
api: list[URLPattern | URLResolver] = list(_router.urls)
