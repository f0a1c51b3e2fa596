"""Runs each framework's set-up against the scripted model and the real server, and checks the run that arrives.

It installs each framework into a folder of its own under --envs, at the versions that the corpus recorded, and
then runs it with loopback as its only network. It needs Linux, uv, and Node.js 22 for the JavaScript ones.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from scripted_model import ScriptedModel
from server import serve

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DOCUMENTED_URL = "http://127.0.0.1:4318"
TOKENS = ["input_tokens", "output_tokens"]

CASES = {  # the corpus case with its versions, and the variables that stop it phoning home
    "agent_framework": "agent-framework",
    "crewai": "crewai-openinference",
    "google_adk": "google-adk",
    "langfuse": "langfuse-sdk",
    "langgraph": "langgraph-openinference",
    "llamaindex": "llamaindex-openinference",
    "mastra": "mastra",
    "openai_agents": "openai-agents-openinference",
    "openai_client": "openai-otel-logs",
    "openllmetry": "anthropic-openllmetry",
    "pydantic_ai": "pydantic-ai",
    "smolagents": "smolagents-openinference",
    "strands": "strands-agents",
    "vercel_ai": "vercel-ai",
}


def source(name: str) -> Path:
    return next(HERE.glob(f"with_{name}.*"))


def header(name: str, command: str) -> list[str]:
    """The words after a command in the file's opening comments."""
    return [word for line in source(name).read_text().splitlines()[:2] for word in line.partition(command)[2].split()]


def install(name: str, env: Path) -> None:
    versions = json.loads((ROOT / "corpus" / CASES[name] / "truth.json").read_text())["packages"]
    if source(name).suffix == ".mjs":
        packages = [f"{package}@{versions[package]}" for package in header(name, "npm install")]
        if not (env / "node_modules").exists():
            subprocess.run(["npm", "install", "--silent", "--prefix", env, *packages], check=True)
        return
    if not env.exists():
        subprocess.run(["uv", "venv", "-q", env], check=True)
    pins = "".join(f"{package}=={version}\n" for package, version in versions.items())
    command = ["uv", "pip", "install", "-q", "--python", str(env), "--constraint", "-", str(ROOT / "sdk/python")]
    subprocess.run([*command, *header(name, "pip install")], input=pins, text=True, check=True)


def problem(name: str, env: Path, home: Path) -> str | None:
    model = ScriptedModel()
    program = shutil.copy(source(name), env)  # Node looks for packages beside the file
    quiet = json.loads((ROOT / "corpus/tools/cases" / f"{CASES[name]}.json").read_text()).get("env", {})
    with serve() as server:
        exported = dict(word.replace(DOCUMENTED_URL, server.url).split("=") for word in header(name, " export "))
        base = {"PATH": os.environ["PATH"], "HOME": str(home), "DO_NOT_TRACK": "1", "HOPSCOPE_URL": server.url}
        command = ["node" if source(name).suffix == ".mjs" else env / "bin/python", program]
        variables = {**base, **quiet, **model.environment, **exported}
        result = subprocess.run(command, cwd=home, env=variables, input="", capture_output=True, text=True, timeout=300)
        if result.returncode or not model.calls:
            return result.stderr[-2000:] or "it called no model"
        runs = server.wait("runs", lambda page: any(run["settled"] for run in page["runs"]), seconds=10)["runs"]

    tokens = [sum(getattr(call, key) for call in model.calls) for key in TOKENS]
    expected = [["ok", ["assistant"], len(model.calls), tokens, True]]
    found = [
        [r["status"], r["agent_names"], r["llm_calls"], [r["usage"][key] for key in TOKENS], bool(r["cost_usd"])]
        for r in runs
    ]
    return None if found == expected else f"status, agents, calls, tokens, priced: expected {expected}, found {found}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="examples/frameworks/check", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--envs", type=Path, default=ROOT / "target/frameworks")
    args = parser.parse_args()
    if unknown := set(args.names) - set(CASES):
        parser.error(f"unknown framework: {', '.join(unknown)}")
    envs = {name: args.envs.resolve() / name for name in args.names}

    if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
        for name, env in envs.items():
            install(name, env)
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        return subprocess.run([*isolated, sys.executable, *sys.argv]).returncode

    failed = False
    for name, env in envs.items():
        with tempfile.TemporaryDirectory() as home:
            found = problem(name, env, Path(home))
        print(f"{name}: {found or 'ok'}", flush=True)
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
