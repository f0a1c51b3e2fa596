"""Puts a real server through crashes, a full disk, damage, overload and hostile sizes, and prints what it measured."""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from faults import damage, full_disk, kills
from pressure import overload, soak
from sizes import descriptors, memory_cap
from subject import CannotRun, Figures

# Each takes a folder of its own, and whether to be short.
CHECKS: dict[str, Callable[[Path, bool], Figures]] = {
    check.__name__: check for check in (kills, full_disk, damage, overload, memory_cap, descriptors, soak)
}


def passes(name: str, short: bool) -> bool:
    began = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="hopscope-") as home:
            figures = CHECKS[name](Path(home), short)
    except CannotRun as reason:
        print(f"{name}: NOT RUN, because {reason}", flush=True)
        return True
    except Exception:  # noqa: BLE001 (the other checks still run)
        print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
        return False
    print(f"{name}: passed in {time.monotonic() - began:.0f} s")
    print("".join(f"    {what}: {value}\n" for what, value in figures.items()), end="", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="reliability/run", description=__doc__)
    parser.add_argument("--short", action="store_true", help="small versions that a debug build passes quickly")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"{', '.join(CHECKS)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        parser.error(f"no such check: {', '.join(unknown)}")
    outcomes = [passes(name, arguments.short) for name in arguments.checks or CHECKS]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
