"""Runs an example, and sends its trace to HOPSCOPE_URL."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from scripted_model import ScriptedModel

HERE = Path(__file__).resolve().parent
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target"), "debug")
FAULTS = ["context", "loop", "budget", "handoff"]


def research(env: dict[str, str], question: list[str]) -> subprocess.CompletedProcess[str]:
    return _rust("research", env, question)


def relay(env: dict[str, str], question: list[str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        env = {**env, "QUEUE": folder}
        researcher = subprocess.Popen([sys.executable, HERE / "relay/researcher.py"], env=env)
        writer = subprocess.Popen(["node", HERE / "relay/writer.mjs"], env=env)
        try:
            port = Path(folder, "researcher.port")
            while not (port.exists() and port.read_text()):
                if researcher.poll() is not None:
                    raise RuntimeError("the researcher did not start")
                time.sleep(0.02)
            return _rust("planner", {**env, "RESEARCHER_URL": f"http://127.0.0.1:{port.read_text()}"}, question)
        finally:
            Path(folder, "closed").touch()
            for process in (researcher, writer):
                try:
                    process.wait(10)
                except subprocess.TimeoutExpired:
                    process.kill()


def _rust(name: str, env: dict[str, str], question: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BUILT / "examples" / name, *question], env=env, capture_output=True, text=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="examples/run", description=__doc__)
    parser.add_argument("example", choices=["research", "relay"])
    parser.add_argument("--question", nargs=1, default=[])
    parser.add_argument("--break", dest="fault", choices=FAULTS, help="make the relay go wrong")
    parser.add_argument("--real", action="store_true", help="call the provider; needs OPENAI_API_KEY")
    args = parser.parse_args()
    if args.fault and args.example != "relay":
        parser.error("--break is for the relay")
    if args.real and not os.environ.get("OPENAI_API_KEY"):
        parser.error("--real needs OPENAI_API_KEY")
    url = os.environ.get("HOPSCOPE_URL", "http://127.0.0.1:4318").rstrip("/")
    try:
        urlopen(f"{url}/healthz", timeout=5).close()
    except OSError as error:
        parser.error(f"no server at {url} ({error}): start `hopscope serve`, or set HOPSCOPE_URL")

    model = {} if args.real else ScriptedModel().environment
    env = {**os.environ, **model, "HOPSCOPE_URL": url, "BREAK": args.fault or ""}
    result = (relay if args.example == "relay" else research)(env, args.question)
    print(result.stdout + result.stderr, end="")
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
