"""One line per record on standard error, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime

from agent.core.text import one_line

LOG_FORMATS = ("text", "json")


def _timestamp(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trace = f"\n{self.formatException(record.exc_info)}" if record.exc_info else ""
        return f"{_timestamp(record)} {record.levelname:<7} {one_line(record.getMessage())}{trace}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _timestamp(record),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["trace"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure_logs(log_format: str, *, verbose: bool = False) -> None:
    sys.stderr.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if log_format == "json" else _TextFormatter())
    # Libraries stay quiet even when verbose: their debug output can hold credentials.
    logging.basicConfig(level=logging.CRITICAL, handlers=[handler], force=True)
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    logging.getLogger("agent").setLevel(logging.DEBUG if verbose else logging.INFO)
