"""Runs runc without the CPUs, NUMA nodes and hugepages that the kubelet assigns, since they are made up."""

import json
import os
import sys
from pathlib import Path


def main(arguments: list[str]) -> None:
    if "update" in arguments:
        return
    if "create" in arguments:
        file = Path(arguments[arguments.index("--bundle") + 1], "config.json")
        config = json.loads(file.read_bytes())
        resources = config["linux"].get("resources", {})
        resources.pop("hugepageLimits", None)
        for placement in ("cpus", "mems"):
            resources.get("cpu", {}).pop(placement, None)
        file.write_text(json.dumps(config))
    os.execvp("runc", ["runc", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
