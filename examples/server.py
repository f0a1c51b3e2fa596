"""A real Hopscope server on a free port, for checking what the examples send."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.request import urlopen

from launch import BUILT


@dataclass
class Server:
    url: str

    def get(self, path: str) -> Any:
        with urlopen(f"{self.url}/api/{path}", timeout=30) as response:
            return json.load(response)

    def wait(self, path: str, ready: Callable[[Any], object], seconds: float = 30) -> Any:
        """The first answer that is `ready`, or the last one."""
        deadline = time.monotonic() + seconds
        while not ready(answer := self.get(path)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return answer


@contextmanager
def serve() -> Iterator[Server]:
    binary = os.environ.get("HOPSCOPE_BIN") or str(BUILT / "hopscope")
    env = {name: value for name, value in os.environ.items() if not name.startswith("HOPSCOPE_")}
    with tempfile.TemporaryDirectory() as data:
        command = [binary, "serve", "--data", data, "--port", "0", "--grpc-port", "0"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout and re.search(r"http://[\d.:]+", process.stdout.readline())
                if not url:
                    raise RuntimeError(f"{binary} did not start")
                yield Server(url[0])
            finally:
                process.kill()
