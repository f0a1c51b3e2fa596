"""Times Hopscope, and the peers beside it. Prints Markdown tables, and fails if an answer is wrong."""

import argparse

import alert_delay
import peers
import scale
import shapes
import stores
import throughput
from products import PEERS
from server import WORK, install, isolate

SECTIONS = {
    "throughput": throughput.run,
    "peers": peers.run,
    "scale": scale.run,
    "shapes": shapes.run,
    "alerts": alert_delay.run,
    "clickhouse": scale.run_on_clickhouse,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}")
    WORK.mkdir(parents=True, exist_ok=True)
    if "peers" in sections:
        for peer in PEERS.values():
            install(peer)
    # A ClickHouse that was started beforehand would be out of reach in a new network namespace.
    if not (stores.OUTSIDE and sections == ["clickhouse"]):
        isolate()
    for section in sections:
        SECTIONS[section]()


if __name__ == "__main__":
    main()
