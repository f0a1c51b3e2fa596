//! What each judge asks, and what it is shown.

use hopscope_model::ScoreTarget;

use super::evidence::Section;
use super::plan::{Judge, Rubric};
use super::question::{Criterion, Question, Scale};
use crate::score::{
    GOAL_ACCURACY, GOAL_ACHIEVED, GOAL_KEPT, MATCHES_EXPECTED, OVERALL, QUALITY, THREAD_GOAL_ACHIEVED,
    TOOL_CALL_ACCURACY,
};
use crate::story::{AgentStory, Story};

const MAX_AGENTS: usize = 20;

/// In the order of [`QUALITY`].
const QUALITY_QUESTIONS: [&str; QUALITY.len()] = [
    "Are the final answer's claims correct, and borne out by what the tools gave?",
    "Does the final answer cover every part of the request?",
    "Are claims that need a source attributed to sources that the agents really saw? Give 5 if none needs one.",
    "Is the final answer clear, well ordered and free of contradictions?",
    "Does the final answer keep to what was asked?",
];

/// An error says why the judge does not apply to this run.
pub(super) fn questions(judge: &Judge, story: &Story) -> Result<Vec<Question>, (&'static str, &'static str)> {
    let single = |name: &str, asks: &str, scale| about_run(name, vec![criterion(name, asks, scale)], story);
    Ok(match judge {
        Judge::Quality => {
            let criteria = QUALITY.into_iter().zip(QUALITY_QUESTIONS);
            vec![about_run(
                OVERALL,
                criteria.map(|(name, asks)| criterion(name, asks, Scale::OneToFive)).collect(),
                story,
            )]
        }
        Judge::Goal => vec![single(GOAL_ACHIEVED, "Did the user get what they asked for?", Scale::PassFail)],
        Judge::Thread => {
            let name = THREAD_GOAL_ACHIEVED;
            let earlier = story.earlier.clone().ok_or((name, "the run is in no thread"))?;
            let asks = "Over the whole conversation, up to and including the final answer, did the user get what they came for?";
            let mut question = Question { target: ScoreTarget::Thread, ..single(name, asks, Scale::PassFail) };
            question
                .evidence
                .iter_mut()
                .for_each(|sections| sections.insert(0, ("The conversation before", earlier.clone())));
            vec![question]
        }
        Judge::Agents => {
            let named = story.agents.iter().filter(|agent| agent.name.is_some());
            let questions: Vec<Question> =
                named.enumerate().map(|(position, agent)| accuracy(position, agent, story)).collect();
            Some(questions).filter(|all| !all.is_empty()).ok_or((GOAL_ACCURACY, "the run has no agents"))?
        }
        Judge::Drift if story.hops.is_empty() => return Err((GOAL_KEPT, "the run has no hops")),
        Judge::Drift => vec![drift(story)],
        Judge::Expected => {
            let (name, asks) =
                (MATCHES_EXPECTED, "Does the final answer say what the expected answer says, in whatever words?");
            let reference = story.reference.clone().ok_or((name, "no answer is expected"))?;
            let mut question = single(name, asks, Scale::PassFail);
            question
                .evidence
                .iter_mut()
                .for_each(|sections| sections.push(("The expected answer", vec![reference.clone()])));
            vec![question]
        }
        Judge::Rubric(name, Rubric { prompt, agent, pass_fail }) => {
            let scale = if *pass_fail { Scale::PassFail } else { Scale::OneToFive };
            let Some(agent) = agent else { return Ok(vec![single(name, prompt, scale)]) };
            let named = story.agents.iter().filter(|it| it.name.as_deref() == Some(agent.as_str()));
            named.map(|agent| about_agent(name, vec![criterion(name, prompt, scale)], agent, story)).collect()
        }
    })
}

fn criterion(name: &str, asks: &str, scale: Scale) -> Criterion {
    Criterion { name: name.into(), asks: asks.into(), scale }
}

fn missing(what: &str, story: &Story) -> String {
    if story.thinned { "the run's bodies were thinned".into() } else { format!("{what} was not recorded") }
}

fn request(story: &Story) -> Result<Section, String> {
    Ok(("The user's request", vec![story.request.clone().ok_or_else(|| missing("the request", story))?]))
}

fn about_run(name: &str, criteria: Vec<Criterion>, story: &Story) -> Question {
    let evidence = request(story).and_then(|request| {
        let answer = story.answer.clone().ok_or_else(|| missing("an answer", story))?;
        let handed_on = story.agents.iter().flat_map(|agent| &agent.outputs).filter(|output| **output != answer);
        Ok(vec![
            request,
            ("The agents' instructions", story.agents.iter().filter_map(|agent| agent.instructions.clone()).collect()),
            ("What the agents looked up", story.agents.iter().flat_map(|agent| agent.tool_uses.clone()).collect()),
            ("What the agents passed on", handed_on.cloned().collect()),
            ("The run failed with", story.failure.iter().cloned().collect()),
            ("The final answer", vec![answer]),
        ])
    });
    Question { name: name.into(), target: ScoreTarget::Run, span: None, criteria, evidence }
}

fn about_agent(name: &str, criteria: Vec<Criterion>, agent: &AgentStory, story: &Story) -> Question {
    let evidence = match (agent.tasks.is_empty() && agent.instructions.is_none(), agent.outputs.is_empty()) {
        (true, _) => Err(missing("the agent's task", story)),
        (_, true) => Err(missing("the agent's output", story)),
        _ => Ok(vec![
            ("The agent's instructions", agent.instructions.iter().cloned().collect()),
            ("Its tools", agent.tools.clone()),
            ("Its tasks", agent.tasks.clone()),
            ("Its tool calls", agent.tool_uses.clone()),
            ("Its outputs", agent.outputs.clone()),
        ]),
    };
    let target = if agent.span.is_some() { ScoreTarget::Span } else { ScoreTarget::Run };
    Question { name: name.into(), target, span: agent.span, criteria, evidence }
}

fn accuracy(position: usize, agent: &AgentStory, story: &Story) -> Question {
    let goal = "How well did the agent do its own part? Handing work on can be that part.";
    let tools = "Did it call the right tools with the right arguments, and none needlessly? A tool's own failure is not its fault.";
    let mut criteria = vec![criterion(GOAL_ACCURACY, goal, Scale::OneToFive)];
    criteria.extend((!agent.tool_uses.is_empty()).then(|| criterion(TOOL_CALL_ACCURACY, tools, Scale::OneToFive)));
    let mut question = about_agent(GOAL_ACCURACY, criteria, agent, story);
    if position >= MAX_AGENTS {
        question.evidence = Err(format!("only a run's first {MAX_AGENTS} agents are judged"));
    }
    question
}

fn drift(story: &Story) -> Question {
    let asks = "Walk the hops in order. At which does the goal first leave the user's request: by changing the subject, \
                or dropping or reversing a constraint? Narrowing to a subtask of the request is no drift.";
    let hops = story.hops.iter().enumerate().map(|(position, (_, hop, passed))| {
        format!(
            "hop {}, from {} to {}\n{}",
            position + 1,
            hop.from,
            hop.to,
            passed.as_deref().unwrap_or("(not recorded)")
        )
    });
    let evidence = if story.hops.iter().all(|(_, _, passed)| passed.is_none()) {
        Err(missing("what the hops passed on", story))
    } else {
        request(story).map(|request| vec![request, ("The hops", hops.collect())])
    };
    let criteria = vec![criterion("first_drift", asks, Scale::Hop(story.hops.len()))];
    Question { name: GOAL_KEPT.into(), target: ScoreTarget::Run, span: None, criteria, evidence }
}
