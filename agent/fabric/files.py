"""Reads the files that users bring: a model, an ibnetdiscover dump, and what kubectl printed."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import yaml

from agent.core.errors import InputError
from agent.core.fabric.graph import Fabric
from agent.core.fabric.ibnetdiscover import parse_ibnetdiscover
from agent.core.fabric.infiniband import fold
from agent.core.fabric.model import parse_model
from agent.core.types import Json
from agent.fabric.settings import Settings

T = TypeVar("T")

_MAX_MIB = 256
_MAX_DEPTH = 100
_FROM_KUBECTL = "pass what `kubectl get nodes -o json` prints"


def readers(settings: Settings) -> list[tuple[str, Callable[[], Fabric]]]:
    """Each source file with a function that reads it, in order of precedence."""
    parsers: list[tuple[str | None, Callable[[str], Fabric]]] = [
        (settings.ibnetdiscover, lambda text: fold(parse_ibnetdiscover(text, settings.exclude_adapter))),
        (settings.model, _model),
    ]
    return [(path, partial(_read, path, parse)) for path, parse in parsers if path is not None]


def read_objects(path: str) -> dict[str, dict[str, Json]]:
    """The labels of each Node and NodeResourceTopology, by kind and name."""
    return _read(path, _objects)


def _read(path: str, parse: Callable[[str], T]) -> T:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read((_MAX_MIB << 20) + 1)
        if len(text) > _MAX_MIB << 20:
            raise InputError(f"it is larger than the limit of {_MAX_MIB} MiB", "check the path")
        return parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.fix) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "check the path") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())[:300]
        raise InputError(f"{path} is not valid YAML or JSON: {reason}", "check that it is whole") from None


class _Loader(yaml.CBaseLoader):
    """Every scalar stays text. A repeated key is an error, as it would silently drop switches or blocks."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise ValueError(f"a key is repeated in the mapping at line {node.start_mark.line + 1}")
        return mapping


def _documents(text: str) -> list[Any]:
    depth = 0
    for event in yaml.parse(text, _Loader):  # libyaml's composer would overflow the stack
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested deeper than {_MAX_DEPTH} levels")
    return [document for document in yaml.load_all(text, _Loader) if document]


def _model(text: str) -> Fabric:
    if len(documents := _documents(text)) != 1:
        raise InputError(f"it holds {len(documents)} YAML documents", "pass one whole model")
    return parse_model(documents[0])


def _objects(text: str) -> dict[str, dict[str, Json]]:
    found: dict[str, dict[str, Json]] = {"Node": {}, "NodeResourceTopology": {}}
    documents = [json.loads(text)] if text.lstrip().startswith(("{", "[")) else _documents(text)
    try:
        for item in _items(documents):
            if (kind := item.get("kind", "Node")) in found:
                name, labels = item["metadata"]["name"], item["metadata"].get("labels") or {}
                found[kind][name.strip()] = {key: value.strip() for key, value in labels.items()}
    except (AttributeError, KeyError, TypeError):
        raise InputError("an entry lacks a name, or labels that are text", _FROM_KUBECTL) from None
    if not found["Node"]:
        raise InputError("it holds no Node", _FROM_KUBECTL)
    return found


def _items(documents: list[Any]) -> Iterator[Any]:
    for document in documents:
        yield from document if isinstance(document, list) else document.get("items", [document])
