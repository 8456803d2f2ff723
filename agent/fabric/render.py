"""`fabric render`: from files to text, with no cluster."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from agent.core.fabric.build import combine
from agent.core.fabric.drawing import draw
from agent.core.fabric.graph import Fabric
from agent.core.fabric.labels import labelled_place, reported_clique
from agent.core.fabric.nfd import unnameable
from agent.core.fabric.selector import selects
from agent.core.fabric.slurm import block_conf, tree_conf
from agent.fabric.files import read_objects, readers
from agent.fabric.settings import Settings

_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][A-Za-z0-9_./-]*")


def load(settings: Settings, nodes_file: str | None) -> Fabric:
    files = [read() for _, read in readers(settings)]
    if nodes_file is None:
        return combine(None, {}, files)
    objects, selector = read_objects(nodes_file), settings.selector
    return combine(
        {name: labelled_place(labels, settings.scheme) for name, labels in objects["Node"].items()},
        {name: reported_clique(labels) for name, labels in objects["NodeResourceTopology"].items()},
        files,
        {name for name, labels in objects["Node"].items() if selects(selector, labels)},
    )


def render(fabric: Fabric, settings: Settings, output: str) -> tuple[str, list[str]]:
    """The text, and the warnings."""
    notes = list(fabric.notes)
    if not fabric.hosts:
        notes.append("no selected node has a topology; name your own labels with --tier-label")
    lines: Iterable[str]
    if output == "yaml":
        notes += unnameable(fabric.hosts)
        lines = (line for obj in settings.nfd.objects(fabric.hosts) for line in ("---", *_yaml(obj, "")))
    elif output == "tree":
        lines = draw(fabric, settings.nfd.vocabulary)
    else:
        lines = tree_conf(fabric) if output == "slurm-tree" else block_conf(fabric)
    return "".join(line + "\n" for line in lines), notes


def _yaml(value: Any, indent: str) -> Iterator[str]:
    """For our own objects, which hold only ASCII text. PyYAML needs seconds for a large cluster's."""
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str):
                yield f"{indent}{key}: {_scalar(item)}"
            else:
                yield f"{indent}{key}:"
                yield from _yaml(item, indent + "  ")
    elif isinstance(value, list):
        for item in value:
            first, *rest = _yaml(item, indent + "  ")
            yield from (f"{indent}- {first.lstrip()}", *rest)
    else:
        yield _scalar(value)


@cache
def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return f"'{text}'" if '"' in text and "'" not in text else json.dumps(text)
