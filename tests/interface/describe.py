"""What programs can rely on, as sets of facts. Run it to freeze a release's interface:

python -m tests.interface.describe tests/interface/release-N
"""

import inspect
import json
import os
import sys
from pathlib import Path
from pkgutil import resolve_name

import click

import keylore

LIBRARY = [
    *(
        f"mining.corpus.{n}"
        for n in ("read_sentences", "CorpusOptions", "CorpusSummary", "Sentence")
    ),
    *(f"mining.records.{name}" for name in ("KeyRecord", "Trigger", "Activity")),
    "mining.errors.UserError",
    "mining.models.spec.ModelSpec",
    "mining.runner.run_locally",
    "mining.triggers.runfile.read_run_file",
    "mining.triggers.runfile.write_run_file",
    "mining.triggers.store.TriggerStore",
    "mining.work.Request",
]
"""Release 1's Python interface. Later names are those of `keylore`."""


def openapi_schema():
    from drf_spectacular.generators import SchemaGenerator

    return json.loads(json.dumps(SchemaGenerator().get_schema(public=True), default=str))


def api_facts(schema):
    """Facts that end in " required" are demands on the caller; all others are offers."""
    facts = set()
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {path}"
            facts.add(name)
            for given in operation.get("parameters", []):
                where = f"{name} {given['in']} {given['name']}"
                facts |= _shape(schema, given["schema"], where, asked=True)
                facts |= {f"{where} required"} if given.get("required") else set()
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                facts |= _shape(schema, body["schema"], f"{name} takes {kind} $", asked=True)
            for status, response in operation["responses"].items():
                for kind, body in response.get("content", {}).items():
                    facts |= _shape(schema, body["schema"], f"{name} gives {status} {kind} $")
    return facts


def _shape(schema, node, where, asked=False):
    if "$ref" in node:
        node = schema["components"]["schemas"][node["$ref"].rpartition("/")[2]]
    facts = {where, *(f"{where} = {choice}" for choice in node.get("enum", []))}
    if "type" in node:
        facts.add(f"{where}: {node['type']}")
    inner = [(f"{where}.{name}", child) for name, child in node.get("properties", {}).items()]
    inner += [(where, child) for key in ("allOf", "oneOf") for child in node.get(key, [])]
    inner += [(f"{where}[]", node["items"])] if "items" in node else []
    for place, child in inner:
        facts |= _shape(schema, child, place, asked)
    if asked:
        facts |= {f"{where}.{name} required" for name in node.get("required", [])}
    return facts


def command_facts(command=None, name="keylore"):
    from annotate.cli.main import main

    command = command or main
    facts = {name}
    for given in command.params:
        for flag in given.opts + given.secondary_opts:
            facts.add(f"{name} {flag}")
            facts |= {f"{name} {flag} = {value}" for value in getattr(given.type, "choices", [])}
        facts |= {f"{name} {given.opts[0]} required"} if given.required else set()
    if isinstance(command, click.Group):
        for word, child in command.commands.items():
            facts |= command_facts(child, f"{name} {word}")
    return facts


def library_facts():
    facts = set()
    for name in (*LIBRARY, *(f"keylore.{name}" for name in keylore.__all__)):
        found = resolve_name(name)
        members = vars(found).items() if inspect.isclass(found) else []
        public = {f"{name}.{key}": value for key, value in members if not key.startswith("_")}
        for full_name, member in {name: found, **public}.items():
            facts.add(full_name)
            if inspect.isfunction(member) or "__init__" in getattr(member, "__dict__", ()):
                facts |= _signature(full_name, member)
    return facts


def _signature(name, function):
    facts = set()
    for place, given in enumerate(inspect.signature(function).parameters.values()):
        facts.add(f"{name} {given.name}")
        if given.kind is given.POSITIONAL_OR_KEYWORD:
            facts.add(f"{name} {given.name} at {place}")
        if given.default is given.empty:
            facts.add(f"{name} {given.name} required")
    return facts


def page_facts():
    from tests.support.routes import routes

    return {route.address for route in routes() if not route.address.startswith("/api/v1/")}


LISTS = {"commands": command_facts, "library": library_facts, "pages": page_facts}


def breaks(frozen, now):
    """Offers that are gone, and new demands on something that could be used without them."""
    demands = {fact for fact in frozen | now if fact.endswith(" required")}
    gone = frozen - now - demands
    return sorted(gone | {fact for fact in demands - frozen if _owner(fact) in frozen})


def _owner(demand):
    """The command, operation or object that the demanded thing belongs to."""
    thing = demand.removesuffix(" required")
    if " takes " in thing:
        return thing.rpartition(".")[0]
    return thing.rpartition(" ")[0].removesuffix(" query").removesuffix(" header")


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    (folder / "openapi.json").write_text(
        json.dumps(openapi_schema(), sort_keys=True) + "\n", encoding="utf-8"
    )
    for title, describe in LISTS.items():
        (folder / f"{title}.txt").write_text(
            "".join(f"{fact}\n" for fact in sorted(describe())), encoding="utf-8"
        )
