"""The OpenAPI schema and its browsable docs, served with no outside asset."""

from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update
from django.urls import path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

# Swagger UI styles its widgets inline. The page shows the schema alone, never users' text.
_docs = csp_update({"style-src": ["'self'", UNSAFE_INLINE]})(
    SpectacularSwaggerSplitView.as_view(url_name="api-schema")
)
urls = [
    path("api/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs/", _docs, name="api-docs"),
]
