"""The OpenAPI document, made from the operations that serve the requests."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, get_type_hints

from msgspec.json import schema, schema_components

from settlewatch.i18n import KnownLanguage
from settlewatch.views.web.operations import Operation, Problem

type Json = dict[str, Any]
_ABOUT = (
    "Times are Unix milliseconds, and settlement is positive downward. "
    "Where the site file has users, sign in with HTTP Basic."
)


def describe(operations: Sequence[Operation]) -> Json:
    hints = [get_type_hints(operation.handler) for operation in operations]
    kinds = [Problem, *(hint["arguments"] for hint in hints)]
    kinds += [h["return"] for h, o in zip(hints, operations, strict=True) if not o.media_types]
    references, schemas = schema_components(kinds, ref_template="#/components/schemas/{name}")
    del schemas["Text"]  # answers give it in words
    schemas["AlarmEvent"]["properties"]["text"] = schema(dict[KnownLanguage, str])
    schemas["SystemFault"]["properties"]["text"] = schema(dict[KnownLanguage, str] | None)
    schemas["Workers"]["properties"]["off"] = schema(dict[str, str])
    reference_of = dict(zip(kinds, references, strict=True))
    paths: dict[str, Json] = {}
    for operation, hint in zip(operations, hints, strict=True):
        entry = _entry(operation, reference_of.get(hint["return"]), reference_of[Problem])
        if operation.method == "POST":
            entry["requestBody"] = {"required": True, **_json(reference_of[hint["arguments"]])}
        else:
            entry["parameters"] += [
                {"name": name, "in": "query", "schema": kind}
                for name, kind in schemas[hint["arguments"].__name__]["properties"].items()
            ]
        paths.setdefault(operation.path, {})[operation.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "Settlewatch", "version": version("settlewatch"), "description": _ABOUT},
        "servers": [{"url": "."}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"basic": {"type": "http", "scheme": "basic"}},
        },
    }


def _entry(operation: Operation, result: Json | None, problem: Json) -> Json:
    structure = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
    answer = _json(result) if result else {"content": {m: {} for m in operation.media_types}}
    return {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "parameters": [structure] if "{id}" in operation.path else [],
        "security": [] if operation.open_to == "anyone" else [{"basic": []}, {}],
        "responses": {
            "200": {"description": "Done.", **answer},
            "default": {"description": "Refused, or the store is down.", **_json(problem)},
        },
    }


def _json(reference: Json) -> Json:
    return {"content": {"application/json": {"schema": reference}}}
