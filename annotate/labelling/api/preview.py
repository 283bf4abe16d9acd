"""The labelling screen under a scheme that is being edited."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.accounts.access import Researchers
from annotate.labelling.api.outputs import RowSerializer
from annotate.labelling.rows import plain_rows
from annotate.labelling.screen import screen_context
from annotate.studies.guidelines import current_guideline, guideline_under
from annotate.studies.models import Study
from annotate.studies.practice_keys import shipped_practice_keys
from annotate.studies.scheme_reading import SchemeSerializer, read_scheme
from annotate.web.reveals import reveals_nothing


class PreviewSerializer(serializers.Serializer[Any]):
    html = serializers.CharField()


@reveals_nothing
class Preview(APIView):
    permission_classes = [Researchers]

    @extend_schema(request=SchemeSerializer, responses=PreviewSerializer)
    def post(self, request: Request, study_id: int) -> Response:
        """The labelling screen with this scheme and a made-up key. Nothing is saved."""
        study, scheme = get_object_or_404(Study, pk=study_id), read_scheme(request.data)
        made_up = shipped_practice_keys()[0]["prefixes"]
        guideline = current_guideline(study)
        guideline.text = guideline_under(study, scheme)
        page = {
            "scheme": scheme.for_scripts(),
            "selection_aids": study.selection_aids,
            "rows": RowSerializer(plain_rows(made_up), many=True).data,
        }
        context = {"study": study, "guideline": guideline, "page": page, **screen_context(scheme)}
        return Response({"html": render_to_string("labelling/preview.html", context)})
