from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from annotate.analyses import views
from annotate.analyses.api import Analyses
from annotate.analyses.attention import views as attention
from annotate.analyses.attention.api import HeadDetail
from annotate.analyses.profile import views as profile
from annotate.analyses.profile.api import Profiles, QueueMissing
from annotate.analyses.recall import views as recall
from annotate.analyses.recall.api import FactDetail

_HEAD = "analyses/<int:pk>/heads/<int:layer>/<int:head>/"
_FACT = "analyses/<int:pk>/facts/<int:relation>/<int:number>/"

pages: list[URLPattern | URLResolver] = [
    path("analyses/", views.index, name="list"),
    path("analyses/<int:pk>/", views.detail, name="detail"),
    path("analyses/<int:pk>/result.json", views.result_file, name="result"),
    path(_HEAD, attention.head, name="head"),
    path("analyses/<int:pk>/sentence/", attention.sentence, name="sentence"),
    path(_FACT, recall.fact, name="fact"),
    path("analyses/<int:pk>/trace/", recall.trace, name="trace"),
    path("analyses/<int:pk>/trace/<int:probe_id>/", recall.traced, name="traced"),
    path("analyses/profile/", profile.profile, name="profile"),
    path("analyses/profile/queue/", profile.queue, name="profile-queue"),
]

_router = SimpleRouter()
_router.register("analyses", Analyses, "analysis")
api: list[URLPattern | URLResolver] = [
    *_router.urls,
    path(_HEAD, HeadDetail.as_view(), name="head"),
    path(_FACT, FactDetail.as_view(), name="fact"),
    path("profile/", Profiles.as_view(), name="profile"),
    path("profile/queue/", QueueMissing.as_view(), name="profile-queue"),
]
