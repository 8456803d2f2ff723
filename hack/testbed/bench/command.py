"""`hack/bench [NAME] [OPTIONS]`: runs the benchmark of that name, or with none the updater's."""

import importlib
import os
import sys
import tempfile

NAMES = ("updater", "scale", "faults", "commands", "discovery", "fabric", "explain", "agreement", "report")


def main() -> None:
    name = sys.argv.pop(1) if sys.argv[1:2] and sys.argv[1] in NAMES else NAMES[0]
    sys.argv[0] = f"hack/bench {name}"
    sys.modules["__main__"].__package__ = None  # or click would name the module in its usage line
    if name == NAMES[0] and "--help" in sys.argv:
        print(f"Benchmarks: {', '.join(NAMES)}. Each has its own --help.\n")
    with tempfile.TemporaryDirectory(prefix="bytecode-") as cache:
        # An installed program has its bytecode, so the programs under test may keep theirs.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=cache)
        importlib.import_module(f"testbed.bench.{name}").main()


if __name__ == "__main__":
    main()
