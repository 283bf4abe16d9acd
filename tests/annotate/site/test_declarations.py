"""Every route says what it reveals."""

from rest_framework import viewsets
from rest_framework.decorators import action

from annotate.web.reveals import declaration, reveals_nothing
from tests.support.routes import methods, routes


def test_every_route_declares_what_it_reveals():
    silent = [
        (route.name, method)
        for route in routes()
        for method in methods(route)
        if declaration(route.view, method) is None
    ]
    assert silent == [], "Give each a decorator from annotate.web.reveals."


def test_a_class_does_not_declare_for_an_action_or_a_subclass():
    @reveals_nothing
    class Declared(viewsets.ViewSet):
        def list(self, request): ...

        @action(detail=False)
        def added_later(self, request): ...

    class Derived(Declared): ...

    assert declaration(Declared.as_view({"get": "list"}), "GET")
    assert not declaration(Declared.as_view({"get": "added_later"}), "GET")
    assert not declaration(Derived.as_view({"get": "list"}), "GET")
    assert not declaration(lambda request: None, "GET")
