"""Fills the page's template. Every value is escaped, and the page may run no script but its own."""

import base64
import hashlib
from importlib.resources import files

import jinja2

from agent import __version__
from agent.core.fabric.hostlist import compress
from agent.core.types import Json


def render(content: Json, cluster: str, time: str) -> str:
    template, style, script = (
        (files(__package__) / f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"hosts": compress, "number": "{:,}".format}
    return environment.from_string(template).render(
        content,
        cluster=cluster,
        time=time,
        version=__version__,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
