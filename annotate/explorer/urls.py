from django.urls import URLPattern, URLResolver, path

from annotate.explorer import views
from annotate.explorer.api import KeyDetail, KeyList, KeyNotes

pages: list[URLPattern | URLResolver] = [
    path("runs/<int:run_id>/keys/", views.keys, name="keys"),
    path("runs/<int:run_id>/keys/<int:layer>/<int:index>/", views.key, name="key"),
    path("runs/<int:run_id>/prompt/", views.prompt, name="prompt"),
]
api: list[URLPattern | URLResolver] = [
    path("runs/<int:run_id>/keys/", KeyList.as_view(), name="keys"),
    path("runs/<int:run_id>/keys/<int:layer>/<int:index>/", KeyDetail.as_view(), name="key"),
    path("runs/<int:run_id>/key-descriptions/", KeyNotes.as_view(), name="descriptions"),
]
