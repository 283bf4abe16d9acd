"""A data set's Croissant 1.0 metadata: its files, and the type and meaning of each column."""

import json
from collections.abc import Mapping
from typing import Any

from annotate.exports.card import COLUMN_NOTES, summary
from annotate.exports.tables import TABLES, Type
from annotate.studies.models import Study

_TERMS = (
    *("citeAs", "column", "equivalentProperty", "extract", "field", "fileObject", "fileProperty"),
    *("fileSet", "format", "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField"),
    *("path", "recordSet", "references", "regex", "repeated", "replace", "samplingRate"),
    *("separator", "source", "subField", "transform"),
)
# The standard one, whole: readers warn of a term that is missing, used or not.
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS},
}
_TYPES: dict[Type, str] = {
    "text": "sc:Text",
    "value": "sc:Text",
    "int": "sc:Integer",
    "float": "sc:Float",
    "bool": "sc:Boolean",
    "time": "sc:DateTime",
}
_LISTS: dict[Type, Type] = {"texts": "text", "ints": "int", "floats": "float", "spans": "int"}


def croissant(study: Study, files: Mapping[str, tuple[str, str]]) -> bytes:
    """`files` gives each table's path and SHA-256.

    The licence, the address, the authors and the day of publication are for the publisher to add.
    """
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": " ".join(study.name.split()),
        "description": f"{summary(study)} Rows where `model_labelled` is true are model-labelled. "
        "The prefixes are quoted from a corpus, and its licence applies to them.",
        "keywords": ["interpretability", "keylore"],
        "distribution": [_file(path, digest) for path, digest in files.values()],
        "recordSet": [_record_set(table, path) for table, (path, _) in files.items()],
    }
    return f"{json.dumps(metadata, indent=2)}\n".encode()


def _file(path: str, digest: str) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": path,
        "encodingFormat": "application/x-parquet",
        "sha256": digest,
    }


def _record_set(table: str, path: str) -> dict[str, Any]:
    return {
        "@type": "cr:RecordSet",
        "@id": table,
        "name": table,
        "description": f"A row is: {TABLES[table].row}.",
        "field": [_field(table, path, *column) for column in TABLES[table].columns.items()],
    }


def _field(table: str, path: str, column: str, kind: Type) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        "@id": f"{table}/{column}",
        "name": column,
        **({"description": COLUMN_NOTES[column]} if column in COLUMN_NOTES else {}),
        "dataType": _TYPES[_LISTS.get(kind, kind)],
        **({"repeated": True} if kind in _LISTS else {}),
        "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
    }
