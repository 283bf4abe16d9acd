from django.urls import URLPattern, URLResolver, path

from annotate.exports import views
from annotate.exports.api import Imports, RunExport, StudyExport

pages: list[URLPattern | URLResolver] = [
    path("studies/<int:study_id>/export/", views.study_exports, name="study"),
    path("studies/<int:study_id>/export/download/", views.download, name="download"),
    path("runs/<int:run_id>/download/", views.run_file, name="run"),
    path("import/", views.import_page, name="import"),
]
api: list[URLPattern | URLResolver] = [
    path("studies/<int:study_id>/export/", StudyExport.as_view(), name="study"),
    path("runs/<int:run_id>/export/", RunExport.as_view(), name="run"),
    path("imports/", Imports.as_view(), name="import"),
]
