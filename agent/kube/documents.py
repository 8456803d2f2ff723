"""Reads Kubernetes objects from a file as kubectl would: YAML or JSON, several documents, lists.

Scalars other than null stay text, so `1e9` and `0.10` arrive as they were typed.
"""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent.core.errors import InputError
from agent.core.types import Json

STDIN = "-"

_MAX_MIB = 256
_MAX_DEPTH = 100
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BLANKS = re.compile(r"\s*")


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else path


def read_objects(path: str) -> list[Json]:
    """Every object in the file, with lists unwrapped."""
    name = display_name(path)
    try:
        with sys.stdin.buffer if path == STDIN else Path(path).open("rb") as file:
            data = file.read((_MAX_MIB << 20) + 1)
        if len(data) > _MAX_MIB << 20:
            raise InputError(f"{name} is larger than the limit of {_MAX_MIB} MiB", "check the path")
        return list(_unwrapped(_documents(data.decode("utf-8-sig"))))
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}", "check the path") from None
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())[:300]
        fix = "correct it there; render a Helm template first, and put `---` between objects"
        raise InputError(f"{name} is not valid YAML or JSON: {reason}", fix) from None


def _unwrapped(documents: list[Any]) -> Iterator[Json]:
    pending, seen = documents[::-1], set()
    while pending:
        document = pending.pop()
        if document is None or id(document) in seen:  # aliases could repeat a list without end
            continue
        seen.add(id(document))
        if isinstance(document, list):
            pending += reversed(document)
        elif not isinstance(document, dict):
            raise ValueError("it holds plain text where an object belongs")
        elif "items" in document:
            pending.append(document["items"])
        else:
            yield document


def _documents(text: str) -> list[Any]:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):  # YAML's flow style opens the same way
            return list(_json_stream(text))
    return _yaml_stream(text)


def _json_stream(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(parse_float=str), 0
    while (blanks := _BLANKS.match(text, end)) and blanks.end() < len(text):
        document, end = decoder.raw_decode(text, blanks.end())
        yield document


def _yaml_stream(text: str) -> list[Any]:
    """Built from libyaml's events: PyYAML's own loaders take several times as long on a large cluster."""
    import yaml

    items: list[Any] = []  # of the open collection; keys and values alternate in a mapping
    outer: list[tuple[list[Any], Any]] = []
    anchors: dict[str, Any] = {}
    try:
        event: Any
        for event in iter(yaml.CBaseLoader(text).get_event, None):
            kind, start = type(event), event
            if kind is yaml.ScalarEvent:
                value = None if event.value in _NULLS and not event.style else event.value
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(outer) == _MAX_DEPTH:
                    raise ValueError(f"it is nested deeper than {_MAX_DEPTH} levels")
                outer.append((items, event))
                items = []
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value = items
                items, start = outer.pop()
                if kind is yaml.MappingEndEvent:
                    value = _mapping(value, start)
            elif kind is yaml.AliasEvent:
                if event.anchor not in anchors:
                    raise ValueError(f"the alias at line {event.start_mark.line + 1} has no anchor")
                value = anchors[event.anchor]
            else:
                continue
            if start.anchor:
                anchors[start.anchor] = value
            items.append(value)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    return items


def _mapping(items: list[Any], start: Any) -> Json:
    try:
        mapping = dict(zip(items[::2], items[1::2], strict=True))
        if 2 * len(mapping) < len(items):
            raise ValueError(f"a key is repeated in the mapping at line {start.start_mark.line + 1}")
        if "<<" in mapping:
            merged = mapping.pop("<<")
            for defaults in merged if isinstance(merged, list) else [merged]:
                mapping = defaults | mapping
    except TypeError:
        raise ValueError(f"the mapping at line {start.start_mark.line + 1} has a bad key or merge") from None
    return mapping
