from django.urls import URLPattern, URLResolver, path

from annotate.exports import views
from annotate.exports.api import Imports, StudyExport

pages: list[URLPattern | URLResolver] = [
    path("studies/<int:study_id>/export/", views.study_exports, name="study"),
    path("studies/<int:study_id>/export/download/", views.download, name="download"),
    path("import/", views.import_page, name="import"),
]
api: list[URLPattern | URLResolver] = [
    path("studies/<int:study_id>/export/", StudyExport.as_view(), name="study"),
    path("imports/", Imports.as_view(), name="import"),
]
