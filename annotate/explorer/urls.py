from django.urls import URLPattern, URLResolver, path

from annotate.explorer import comparing, views
from annotate.explorer.api import KeyDetail, KeyList, KeyNotes

pages: list[URLPattern | URLResolver] = [
    path("runs/<int:run_id>/keys/", views.keys, name="keys"),
    path("runs/<int:run_id>/keys/<int:layer>/<int:index>/", views.key, name="key"),
    path("runs/<int:run_id>/prompt/", views.prompt, name="prompt"),
    path("runs/<int:run_id>/compare/", comparing.compare, name="compare"),
]
api: list[URLPattern | URLResolver] = [
    path("runs/<int:run_id>/keys/", KeyList.as_view(), name="keys"),
    path("runs/<int:run_id>/keys/<int:layer>/<int:index>/", KeyDetail.as_view(), name="key"),
    path("runs/<int:run_id>/key-descriptions/", KeyNotes.as_view(), name="descriptions"),
    path("runs/<int:run_id>/compare/", comparing.Comparison.as_view(), name="compare"),
    path("runs/<int:run_id>/compare/keys/", comparing.ComparedKeys.as_view(), name="compare-keys"),
]
