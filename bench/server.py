"""Runs a product as a process tree, and reads its CPU time and memory."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from products import HOPSCOPE, LIMIT_S, Hopscope, Product

MB = 1e6
WORK = Path(os.environ.get("HOPSCOPE_BENCH_DIR", Path(__file__).parents[1] / "target/bench")).absolute()


class Server:
    """One life of a peer's process tree, with its data in `home`."""

    def __init__(self, peer: Product, home: Path, arguments: tuple[str, ...]) -> None:
        venv = environment_of(peer)
        self.home = home
        # Polling must not be what is timed, nor take a slow product's CPU.
        self.poll_s = 0.01 if isinstance(peer, Hopscope) else 0.5
        env = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.defpath}", "HOME": str(home), **peer.env}
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            [*peer.command, *arguments], cwd=home, env=env, stdout=self.log, stderr=self.log
        )
        self.root = psutil.Process(self.process.pid)
        self.seen = {self.root}
        self.peak_rss = 0.0
        threading.Thread(target=self.watch, daemon=True).start()

    def tree(self) -> set[psutil.Process]:
        """Includes workers that have outlived their parent."""
        with suppress(psutil.Error):
            self.seen = self.seen | set(self.root.children(recursive=True))
        return {process for process in self.seen if process.is_running()}

    def total(self, reading: Callable[[psutil.Process], float]) -> float:
        result = 0.0
        for process in self.tree():
            with suppress(psutil.Error):
                result += reading(process)
        return result

    def cpu_s(self) -> float:
        return self.total(lambda process: sum(process.cpu_times()[:4]))

    def rss(self) -> float:
        return self.total(lambda process: process.memory_info().rss)

    def watch(self) -> None:
        while self.process.poll() is None:
            self.peak_rss = max(self.peak_rss, self.rss())
            time.sleep(0.5)

    def wait(self, done: Callable[[], object], poll_s: float = 0) -> None:
        deadline = time.monotonic() + LIMIT_S
        while not done():
            if self.process.poll() is not None:
                self.log.seek(0)
                raise RuntimeError(f"the server exited:\n{self.log.read()[-2000:].decode(errors='replace')}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"still waiting after {LIMIT_S} s")
            time.sleep(poll_s or self.poll_s)

    def is_quiet(self) -> bool:
        before = self.cpu_s()
        time.sleep(2)
        return self.cpu_s() - before < (0.2 if self.poll_s > 0.1 else 0.03)

    def high_water_mb(self) -> int:
        """The kernel's exact peak for one process, or what sampling saw of a whole tree."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(max(self.peak_rss, 1024 * int(status.partition("VmHWM:")[2].split()[0])) / MB)

    def wait_until_finished(self, spans: int) -> None:
        """Until Hopscope has analysed and stored every run for the last time."""
        self.wait(lambda: HOPSCOPE.span_count() >= spans and HOPSCOPE.is_settled(), poll_s=0.2)

    def wait_until_idle(self) -> None:
        """Background work may begin some seconds after the last span."""
        self.wait(lambda: all(self.is_quiet() for _ in range(4)))

    def stop(self, how: signal.Signals) -> None:
        processes = self.tree()
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(how)
        for straggler in psutil.wait_procs(processes, timeout=20)[1]:
            with suppress(psutil.Error):
                straggler.kill()


@contextmanager
def fresh(product: Product, *arguments: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=WORK) as home, running(product, Path(home), *arguments) as server:
        yield server


@contextmanager
def running(peer: Product, home: Path, *arguments: str) -> Iterator[Server]:
    def answers() -> bool:
        with suppress(ConnectionError):
            return peer.span_count() >= 0
        return False

    server = Server(peer, home, arguments)
    try:
        server.wait(answers)
        yield server
    finally:
        server.stop(signal.SIGTERM)


def size_mb(folder: Path) -> float:
    return round(sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file()) / MB, 1)


def environment_of(product: Product) -> Path:
    return WORK / type(product).__name__.lower()


def install(peer: Product) -> None:
    venv = environment_of(peer)
    if not (venv / "bin" / peer.command[0]).exists():
        subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True)
        subprocess.run(
            ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", venv, *peer.packages], check=True
        )


def isolate() -> None:
    """Start this script again with only loopback. Phoenix's gRPC port ignores its host setting."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] and "PEERS_ISOLATED" not in os.environ:
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", ["unshare", "--net", "--map-root-user", *inside], {**os.environ, "PEERS_ISOLATED": "1"})
