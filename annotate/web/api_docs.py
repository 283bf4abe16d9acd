"""The OpenAPI schema, and drf-spectacular's page of reference for it."""

from django.urls import path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from annotate.web.reveals import reveals_nothing

# This view serves its script apart from its page, as the content security policy demands.
_reference = SpectacularSwaggerSplitView.as_view(
    url_name="api-schema", template_name="web/api_docs.html"
)

urls = [
    path("api/schema/", reveals_nothing(SpectacularAPIView.as_view()), name="api-schema"),
    path("api/docs/", reveals_nothing(_reference), name="api-docs"),
]
