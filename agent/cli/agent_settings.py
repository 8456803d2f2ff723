"""The settings of the agent in whose container a command runs."""

from dataclasses import fields
from typing import Any

from agent.advice.local_agent import agent_arguments
from agent.cli.goflags import parse_flags
from agent.cli.run import FLAGS
from agent.updater.settings import Settings


def running_agent() -> Settings | None:
    if (arguments := agent_arguments()) is None:
        return None
    given: dict[str, Any] = {
        name.replace("-", "_"): value for name, value in parse_flags(arguments, FLAGS).items()
    }
    return Settings(**{field.name: given[field.name] for field in fields(Settings) if field.name in given})
