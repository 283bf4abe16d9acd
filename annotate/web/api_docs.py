"""The OpenAPI schema, and a page of reference made from it.

Swagger UI would need inline styles, and fails the accessibility checks that every page must pass.
"""

from collections import defaultdict
from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularAPIView

from annotate.web.reveals import reveals_nothing

Node = dict[str, Any]


@login_not_required
@require_safe
@reveals_nothing
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "web/api_docs.html", _reference())


@cache
def _reference() -> Node:
    schema: Node = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    groups = defaultdict(list)
    for address, methods in schema["paths"].items():
        for method, about in methods.items():
            groups[about["tags"][0]].append(_operation(about) | {"method": method, "path": address})
    objects = {name: _fields(node) for name, node in schema["components"]["schemas"].items()}
    return {"groups": dict(groups), "objects": objects}


def _operation(about: Node) -> Node:
    bodies = about.get("requestBody", {}).get("content", {})
    return {
        "description": about.get("description", ""),
        "parameters": [
            _field(given["name"], given["schema"] | given, given.get("required", False))
            for given in about.get("parameters", [])
        ],
        "takes": next((_type(body["schema"]) for body in bodies.values()), None),
        "gives": {
            status: next(
                (_type(body["schema"]) for body in answer.get("content", {}).values()), None
            )
            for status, answer in about["responses"].items()
        },
    }


def _fields(node: Node) -> list[Node]:
    required = node.get("required", [])
    return [_field(name, one, name in required) for name, one in node.get("properties", {}).items()]


def _field(name: str, node: Node, required: bool) -> Node:
    return {
        "name": name,
        "type": _type(node),
        "required": required,
        "nullable": node.get("nullable", False),
        "choices": [choice for choice in node.get("enum", []) if choice],
        # The generator ends a description with a list of the choices.
        "description": node.get("description", "").partition("* `")[0],
    }


def _type(node: Node) -> Node:
    """Words, and the name of the object that follows them if there is one."""
    if "$ref" in node:
        return {"words": "", "object": node["$ref"].rpartition("/")[2]}
    if inner := node.get("allOf"):
        return _type(inner[0])
    if "items" in node:
        item = _type(node["items"])
        return item | {"words": f"list of {item['words']}"}
    return {"words": "file" if node.get("format") == "binary" else node.get("type", "any")}


urls = [
    path("api/schema/", reveals_nothing(SpectacularAPIView.as_view()), name="api-schema"),
    path("api/docs/", reference, name="api-docs"),
]
