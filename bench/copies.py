"""Makes many distinct copies of a workload by patching ids and times in its bytes, far faster than generating them."""

import re
import struct
from collections.abc import Iterator

import numpy as np
from inputs import Workload, spans_of


class Template:
    def __init__(self, body: bytes) -> None:
        self.body = np.frombuffer(body, np.uint8)
        ids, times, at = [], [], 0
        for span in spans_of(body):
            at = body.index(span.trace_id, at)
            ids.append(at)
            for nanos in (span.start_time_unix_nano, span.end_time_unix_nano):
                at = body.index(struct.pack("<Q", nanos), at)
                times.append(at)
        self.ids = np.array(ids)[:, None] + np.arange(4)
        self.times = np.array(times)[:, None] + np.arange(8)
        self.threads = np.array([found.start() for found in re.finditer(rb"thread-", body)], int)[:, None] + np.arange(
            6
        )

    def copy(self, number: int, earlier_ns: int) -> bytes:
        body = self.body.copy()
        body[self.ids] ^= np.frombuffer(struct.pack("<I", number * 2654435761 % 2**32), np.uint8)
        body[self.times] = (body[self.times].view("<u8") - np.uint64(earlier_ns)).view(np.uint8)
        body[self.threads] = np.frombuffer(b"t%05d" % number, np.uint8)
        return body.tobytes()


def copies(workload: Workload, count: int, apart_s: float, first: int = 0) -> Iterator[bytes]:
    """Requests, oldest copy first. Copy 0 is at the workload's own time and has its trace ids."""
    templates = [Template(file.read_bytes()) for file in workload.files]
    for number in reversed(range(count)):
        for template in templates:
            yield template.copy(first + number, int(number * apart_s * 1e9))
