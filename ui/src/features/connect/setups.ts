/** The set-ups are the files in examples/frameworks, which are tested against the real frameworks. */
import type { Schema } from "../../api/client";
import { words } from "../../lib/format";

const FILES = import.meta.glob<string>("../../../../examples/frameworks/with_*", {
  query: "?raw",
  import: "default",
  eager: true,
});
const DEFAULT_URL = "http://127.0.0.1:4318";

const TITLES = new Map(
  Object.entries({
    openai_agents: "OpenAI Agents SDK",
    langgraph: "LangGraph",
    pydantic_ai: "Pydantic AI",
    crewai: "CrewAI",
    llamaindex: "LlamaIndex",
    google_adk: "Google ADK",
    agent_framework: "Microsoft Agent Framework",
    strands: "Strands Agents",
    smolagents: "smolagents",
    vercel_ai: "Vercel AI SDK",
    mastra: "Mastra",
    openai_client: "OpenAI client",
    openllmetry: "Anthropic client",
    langfuse: "Langfuse SDK",
  }),
);

export interface Setup {
  id: string;
  title: string;
  file: string;
  /** The shell commands that the file's opening comments give. */
  commands: string[];
  code: string;
  usesSdk: boolean;
}

export function setups(serverUrl: string): Setup[] {
  const order = [...TITLES.keys()];
  const all = Object.entries(FILES).map(([path, source]): Setup => {
    const file = path.slice(path.lastIndexOf("/") + 1);
    const id = file.replace(/^with_|\.\w+$/g, "");
    const lines = source.replaceAll(DEFAULT_URL, serverUrl).trimEnd().split("\n");
    const firstCode = lines.findIndex((line) => !/^(#|\/\/) /.test(line));
    const commands = lines.slice(0, firstCode).map((line) => line.replace(/^\S+ /, ""));
    const usesSdk = source.includes("import hopscope");
    if (usesSdk)
      commands.push("pip install ./sdk/python  # in Hopscope's repository", `export HOPSCOPE_URL=${serverUrl}`);
    return { id, title: TITLES.get(id) ?? words(id), file, commands, usesSdk, code: lines.slice(firstCode).join("\n") };
  });
  return all.sort((a, b) => order.indexOf(a.id) - order.indexOf(b.id));
}

/** What a sender needs besides the address: a key, which implies its project, or else the project's name. */
export function accessCommands({ keys_required, project }: Schema["Session"], setup: Setup | undefined): string[] {
  const asHeader = (header: string) => `OTEL_EXPORTER_OTLP_HEADERS=${header}`;
  if (keys_required) {
    if (setup?.id === "langfuse") return ["export LANGFUSE_SECRET_KEY=YOUR_KEY"];
    return [`export ${setup?.usesSdk ? "HOPSCOPE_KEY=YOUR_KEY" : asHeader("Authorization=Bearer%20YOUR_KEY")}`];
  }
  if (!project || project === "default") return [];
  return [`export ${setup?.usesSdk ? `HOPSCOPE_PROJECT=${project}` : asHeader(`x-hopscope-project=${project}`)}`];
}
