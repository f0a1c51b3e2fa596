//! What the demo's made-up agents do, and how it goes wrong.

use hopscope_model::OVERALL;
use serde_json::json;

use super::trace::{Outcome, Role, Trace, message};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    ToolError,
    RateLimit,
    Loop,
    InvalidHandoff,
    Gap,
    Budget,
    Crash,
}

const fn role(
    name: &'static str,
    (provider, model): (&'static str, &'static str),
    instructions: &'static str,
    tools: &'static [(&'static str, &'static str)],
) -> Role {
    Role { name, provider, model, instructions, tools }
}

const HAIKU: (&str, &str) = ("anthropic", "claude-haiku-4-5");
const SONNET: (&str, &str) = ("anthropic", "claude-sonnet-4-5");
const GPT: (&str, &str) = ("openai", "gpt-4.1");
const MINI: (&str, &str) = ("openai", "gpt-4.1-mini");

const PLANNER: Role = role("planner", HAIKU, "Split the question into parts that can be researched apart.", &[]);
const RESEARCHER: Role = role(
    "researcher",
    GPT,
    "Collect facts with your tools, and cite every one.",
    &[("search", "query"), ("fetch", "url")],
);
const CRITIC: Role = role("critic", HAIKU, "Point out claims that the notes do not support.", &[]);
const WRITER: Role = role("writer", SONNET, "Write a short, sourced answer in Markdown.", &[]);
const TRIAGE: Role = role("triage", MINI, "Decide which specialist should take the customer's request.", &[]);
const BILLING: Role =
    role("billing", GPT, "Resolve billing questions. Look before you promise.", &[("find_invoice", "account")]);
const TECHNICAL: Role =
    role("technical", GPT, "Resolve technical problems from the manual.", &[("search_manual", "query")]);
const LEAD: Role = role(
    "lead",
    SONNET,
    "Have the change reviewed, then give one verdict.",
    &[("ask_reviewer", "task"), ("ask_tester", "task")],
);
const REVIEWER: Role = role("reviewer", SONNET, "Read the change and report defects.", &[("read_file", "path")]);
const TESTER: Role = role("tester", MINI, "Run the tests and report what fails.", &[("run_tests", "target")]);

const TOPICS: [(&str, &str); 8] = [
    ("How well do heat pumps work in cold climates?", "cold-climate heat pumps"),
    ("Compare the main Python web frameworks for building APIs", "Python web frameworks"),
    ("What limits the lifetime of grid-scale batteries?", "grid battery lifetime"),
    ("Is a four-day week good for productivity?", "four-day week trials"),
    ("When should we move from Postgres to a column store?", "column stores"),
    ("How do cities pay for congestion pricing?", "congestion pricing"),
    ("固态电池什么时候能量产？", "solid-state batteries"),
    ("What does it take to desalinate water with solar power?", "solar desalination"),
];
const ANGLES: [&str; 4] = ["field studies", "costs", "open problems", "recent changes"];
const TICKETS: [(&str, bool); 6] = [
    ("I was charged twice this month", true),
    ("Can I get an invoice with our VAT number on it?", true),
    ("Why did my plan's price go up?", true),
    ("Webhooks stopped arriving after we rotated our key", false),
    ("The export has been stuck at 99% for an hour", false),
    ("Single sign-on sends me back to the login page", false),
];
const CHANGES: [&str; 4] =
    ["retry failed uploads", "cache the price table", "move sessions to signed cookies", "paginate the audit log"];

/// Wraps a story in its root span, and scores how it went.
fn workflow(
    trace: &mut Trace<'_>,
    name: &str,
    query: &str,
    fault: Fault,
    story: impl FnOnce(&mut Trace<'_>) -> Outcome,
) {
    let user = trace.rng.u32(1..40);
    let plan = ["free", "team", "enterprise"][user as usize % 3];
    trace.begin(
        format!("invoke_workflow {name}"),
        json!({
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": name,
            "gen_ai.conversation.id": format!("{name}-{user}-{}", trace.now / 86_400_000_000_000 % 1000),
            "gen_ai.input.messages": [message("user", query)],
            "user.id": format!("user-{user}"),
            "app.plan": plan,
            "hopscope.budget.usd": if fault == Fault::Budget { 0.005 } else { 1.0 },
        }),
    );
    let outcome = story(trace);
    if let Ok(answer) = &outcome {
        trace.set(json!({"gen_ai.output.messages": [message("assistant", answer)]}));
        let lowest = if fault == Fault::Loop { 12 } else { 18 };
        let score = f64::from(trace.rng.u8(lowest..lowest + 7)) / 5.0;
        trace.score(OVERALL, score);
    }
    trace.end(outcome.err());
}

fn returning(typical_ms: u64, outcome: Outcome) -> impl FnOnce(&mut Trace<'_>) -> Outcome {
    move |trace| {
        trace.wait(typical_ms);
        outcome
    }
}

/// A planner, researchers in parallel, a critic and a writer.
pub fn research(trace: &mut Trace<'_>, fault: Fault) {
    let (query, topic) = TOPICS[trace.rng.usize(..TOPICS.len())];
    let angles = &ANGLES[..trace.rng.usize(2..=ANGLES.len())];
    workflow(trace, "research", query, fault, |trace| {
        let plan: Vec<String> = angles.iter().map(|angle| format!("- Find {angle} on {topic}")).collect();
        trace.agent(&PLANNER, query, |planner| planner.answer(&plan.join("\n"), 180))?;
        let (fork, mut join, mut notes) = (trace.now, trace.now, Vec::new());
        for (index, angle) in angles.iter().enumerate() {
            trace.now = fork;
            trace.wait(20);
            notes.push(research_angle(trace, topic, angle, if index == 1 { fault } else { Fault::None })?);
            join = join.max(trace.now);
        }
        trace.now = join;
        trace.wait(if fault == Fault::Gap { 150_000 } else { 30 });
        let notes = notes.join("\n");
        trace
            .agent(&CRITIC, &notes, |critic| critic.answer("The notes hold, but only one source covers costs.", 220))?;
        if fault == Fault::InvalidHandoff {
            trace.handoff(&CRITIC, &WRITER, query, 1, Some("missing required field: sources"));
        }
        trace.handoff(&CRITIC, &WRITER, query, 1 + u32::from(fault == Fault::InvalidHandoff), None);
        let answer = format!(
            "## {query}\n\nThe sources on **{topic}** mostly agree:\n\n{notes}\n\nOnly one of them covers costs."
        );
        trace.agent(&WRITER, &format!("{query}\n\n{notes}"), |writer| writer.answer(&answer, 700))
    });
}

fn research_angle(trace: &mut Trace<'_>, topic: &str, angle: &str, fault: Fault) -> Outcome {
    let url = format!("https://example.com/{}", angle.replace(' ', "-"));
    trace.agent(&RESEARCHER, &format!("Find {angle} on {topic}"), |researcher| {
        if fault == Fault::RateLimit {
            researcher.refused_call("429 rate limit reached");
        }
        researcher.tool(
            "search",
            &format!("{topic} {angle}"),
            returning(700, Ok(format!("1. A survey of {topic}: {url}"))),
        )?;
        for _ in 0..if fault == Fault::Loop { 7 } else { 0 } {
            researcher.tool(
                "search",
                &format!("{topic} {angle} full text"),
                returning(700, Ok("No results.".into())),
            )?;
        }
        if matches!(fault, Fault::ToolError | Fault::Crash) {
            let _ = researcher.tool("fetch", &url, returning(3000, Err("504 upstream timeout")));
        }
        let page = if fault == Fault::Crash {
            Err("504 upstream timeout")
        } else {
            Ok(format!("This survey reviews {angle} on {topic}."))
        };
        researcher.tool("fetch", &url, returning(1100, page))?;
        researcher.answer(&format!("- A survey covers {angle} ([source]({url}))."), 380)
    })
}

/// Triage routes a ticket to one of two specialists.
pub fn support(trace: &mut Trace<'_>, fault: Fault) {
    let (ticket, is_billing) = TICKETS[trace.rng.usize(..TICKETS.len())];
    let specialist = if is_billing { &BILLING } else { &TECHNICAL };
    let tool = specialist.tools[0].0;
    workflow(trace, "support", ticket, fault, |trace| {
        trace.agent(&TRIAGE, ticket, |triage| {
            let decision = format!("This is for {}.", specialist.name);
            triage.trace.set(json!({"hopscope.decision": decision, "hopscope.state": {"queue": specialist.name, "priority": "normal"}}));
            triage.answer(&decision, 40)
        })?;
        if fault == Fault::InvalidHandoff {
            trace.handoff(&TRIAGE, specialist, ticket, 1, Some("missing required field: account"));
            return Err("the handoff was refused");
        }
        trace.handoff(&TRIAGE, specialist, ticket, 1, None);
        trace.wait(if fault == Fault::Gap { 150_000 } else { 10 });
        trace.agent(specialist, ticket, |agent| {
            for _ in 0..if fault == Fault::Loop { 6 } else { 1 } {
                let found =
                    if fault == Fault::Crash { Err("connection refused") } else { Ok("One matching record.".into()) };
                agent.tool(tool, if is_billing { "acct-1042" } else { ticket }, returning(350, found))?;
            }
            agent.answer("I found the cause, and have put it right. You will get an e-mail with the details.", 160)
        })
    });
}

/// A lead delegates to two agents through tools.
pub fn code_review(trace: &mut Trace<'_>, fault: Fault) {
    let change = CHANGES[trace.rng.usize(..CHANGES.len())];
    let (query, review, test) =
        (format!("Review the change: {change}"), format!("Look for defects in: {change}"), format!("Test: {change}"));
    workflow(trace, "code-review", &query, fault, |trace| {
        trace.agent(&LEAD, &query, |lead| {
            lead.tool("ask_reviewer", &review, |trace| {
                trace.agent(&REVIEWER, &review, |reviewer| {
                    for file in ["src/main.py", "src/client.py", "tests/test_client.py"] {
                        reviewer.tool(
                            "read_file",
                            file,
                            returning(40, Ok(format!("# {file}\ndef run() -> None: ..."))),
                        )?;
                    }
                    reviewer.answer("One defect: `run` swallows time-outs.", 420)
                })
            })?;
            lead.tool("ask_tester", &test, |trace| {
                trace.agent(&TESTER, &test, |tester| {
                    for _ in 0..if fault == Fault::Loop { 6 } else { 1 } {
                        let report = if fault == Fault::Crash {
                            Err("the test runner ran out of memory")
                        } else {
                            Ok("212 passed".into())
                        };
                        tester.tool("run_tests", "tests/", returning(6000, report))?;
                    }
                    tester.answer("All 212 tests pass.", 50)
                })
            })?;
            lead.answer("**Changes requested.** The tests pass, but `run` swallows time-outs.", 260)
        })
    });
}
