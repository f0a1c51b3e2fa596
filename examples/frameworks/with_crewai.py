# pip install crewai openinference-instrumentation-crewai openinference-instrumentation-openai
import hopscope
from crewai import Agent, Crew, Task
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

hopscope.init()
CrewAIInstrumentor().instrument()
OpenAIInstrumentor().instrument()  # this one records the model calls

agent = Agent(role="assistant", goal="A clear answer", backstory="An engineer.", llm="gpt-4.1-mini")
task = Task(description="How well do heat pumps work in cold climates?", expected_output="An answer", agent=agent)
print(Crew(agents=[agent], tasks=[task], tracing=False).kickoff())
