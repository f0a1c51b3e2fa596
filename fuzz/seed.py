"""Fills fuzz/corpus/ from the recordings: one small input for each kind of span that a framework sends."""

import gzip
import shutil
from collections.abc import Iterator
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

HERE = Path(__file__).parent
RECORDINGS = HERE.parent / "corpus"


def save(target: str, name: str, content: bytes) -> None:
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    (HERE / "corpus" / target / name).write_bytes(content)


def spans() -> Iterator[tuple[str, Span]]:
    for file in sorted(RECORDINGS.glob("*/*.traces.pb")):
        for resource in ExportTraceServiceRequest.FromString(file.read_bytes()).resource_spans:
            yield from ((scope.scope.name, span) for scope in resource.scope_spans for span in scope.spans)


def as_lines(scope: str, span: Span) -> str:
    values = [(it.key, str(value).replace("\n", " ")) for it in span.attributes for _, value in it.value.ListFields()]
    return "\n".join([scope, span.name, *(f"{key}={value}" for key, value in values)])


def main() -> None:
    shutil.copytree(HERE / "seeds", HERE / "corpus", dirs_exist_ok=True)
    kinds = {(scope, frozenset(it.key for it in span.attributes)): span for scope, span in spans()}
    for number, ((scope, _), span) in enumerate(kinds.items()):
        request = ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add(scope={"name": scope}, spans=[span])
        save("otlp_protobuf", str(number), request.SerializeToString())
        save("dialects", str(number), as_lines(scope, span).encode())
    for number, file in enumerate(sorted([*RECORDINGS.glob("*/*.traces.json"), *RECORDINGS.glob("*/*.logs.*")])):
        content = file.read_bytes()
        save("otlp_json" if file.suffix == ".json" else "otlp_protobuf", f"file-{number}", content)
        save("import", str(number), [content, gzip.compress(content), len(content).to_bytes(4) + content][number % 3])


if __name__ == "__main__":
    main()
