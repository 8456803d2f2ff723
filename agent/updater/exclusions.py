"""nfd-topology-updater's config file, whose one key names resources to leave out of the NRT."""

import logging
from pathlib import Path
from typing import Any

from agent.core.errors import InputError

log = logging.getLogger(__name__)

_FORMAT = 'write it as `excludeList: {"*": [memory], NODE: [cpu]}`'


def read_exclusions(path: str, node_name: str) -> frozenset[str]:
    if not path or not Path(path).exists():
        return frozenset()
    import yaml

    try:
        # Every scalar stays text, so that a node named 123 or "no" matches.
        document = yaml.load(Path(path).read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "correct -config") from error
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"{path} is not valid YAML in UTF-8: {' '.join(str(error).split())}", _FORMAT
        ) from error
    names: set[str] = set()
    for key, by_node in _as(dict, document, path).items():
        if key.lower() != "excludelist":  # Go matches keys in any case
            log.warning("%s: ignoring the unknown key %r; fix: %s", path, key, _FORMAT)
            continue
        for node, resources in _as(dict, by_node, path).items():
            listed = [_as(str, name, path) for name in _as(list, resources, path)]
            names.update(listed if node in ("*", node_name) else ())
    return frozenset(names)


def _as(kind: type, value: object, path: str) -> Any:
    if isinstance(value, kind):
        return value
    if value in (None, "", "null", "~"):
        return kind()
    raise InputError(f"{path} has {value!r} where a {kind.__name__} belongs", _FORMAT)
