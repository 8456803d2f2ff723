"""Label selectors, evaluated here because a node that leaves the selection must still be seen."""

import re
from dataclasses import dataclass

from agent.core.errors import InputError
from agent.core.fabric.labels import Labels
from agent.core.fabric.names import is_label_key, is_label_value

_TERM = re.compile(
    r"(?P<absent>!)?\s*(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==|=|!=)(?P<value>[^,]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)


@dataclass(frozen=True, slots=True)
class Term:
    key: str
    values: frozenset[str] | None  # None: any
    negated: bool


Selector = tuple[Term, ...]


def parse_selector(text: str) -> Selector:
    return tuple(_term(part.strip()) for part in re.split(r",(?![^(]*\))", text)) if text.strip() else ()


def _term(text: str) -> Term:
    if (match := _TERM.fullmatch(text)) and is_label_key(match["key"]):
        listed = match["value"] if match["sign"] else match["values"]
        if listed is None:
            return Term(match["key"], None, bool(match["absent"]))
        values = frozenset(map(str.strip, listed.split(",")))
        if not match["absent"] and all(map(is_label_value, values - {""})):
            return Term(match["key"], values, match["sign"] == "!=" or match["word"] == "notin")
    raise InputError(
        f"{text!r} is not a label selector", "write KEY, !KEY, KEY=VALUE, KEY!=VALUE or KEY in (A,B)"
    )


def selects(selector: Selector, labels: Labels) -> bool:
    return all(
        (term.key in labels and (term.values is None or labels[term.key] in term.values)) != term.negated
        for term in selector
    )
