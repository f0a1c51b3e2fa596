# pip install openai httpx opentelemetry-instrumentation-openai-v2
# export OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true
import hopscope
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.logs import set_logger_provider
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

hopscope.init()
logs = LoggerProvider()  # prompts and answers travel as log records
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
set_logger_provider(logs)
OpenAIInstrumentor().instrument()

with hopscope.agent("assistant"):
    messages = [{"role": "user", "content": "How well do heat pumps work in cold climates?"}]
    print(OpenAI().chat.completions.create(model="gpt-4.1-mini", messages=messages).choices[0].message.content)
