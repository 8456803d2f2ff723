"""The type of an API object. Objects stay raw JSON, because typed models cost time and memory."""

from typing import Any

Json = dict[str, Any]
