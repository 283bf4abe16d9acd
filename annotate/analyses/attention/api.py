"""One head in the API. A typed sentence goes to probes `attention_head` and `attention_grid`."""

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from annotate.analyses.attention.head import head_of, tag_figures
from annotate.analyses.attention.statistics import TAG_GROUPS
from annotate.analyses.figure_api import WithFigures, figure_parameter, figure_responses
from annotate.analyses.reading import analysis_keys, open_analysis
from annotate.web.reveals import reveals


class HeadDetail(WithFigures):
    @extend_schema(
        parameters=[figure_parameter(*TAG_GROUPS)], responses=figure_responses(OpenApiTypes.OBJECT)
    )
    @reveals(analysis_keys)
    def get(self, request: Request, pk: int, layer: int, head: int) -> HttpResponseBase:
        """One entry of an attention result's `heads`, with its exemplars."""
        _, result = open_analysis(pk, "attention")
        found = head_of(result, layer, head)
        return self.answer(tag_figures(result, found), lambda: found)
