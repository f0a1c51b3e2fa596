# pip install langfuse openai
# export LANGFUSE_BASE_URL=http://127.0.0.1:4318 LANGFUSE_PUBLIC_KEY=any LANGFUSE_SECRET_KEY=any
from langfuse import get_client, observe
from langfuse.openai import OpenAI


@observe(as_type="agent")
def assistant(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    return OpenAI().chat.completions.create(model="gpt-4.1-mini", messages=messages).choices[0].message.content


print(assistant("How well do heat pumps work in cold climates?"))
get_client().shutdown()
