//! CrewAI, through OpenInference.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, PAUSES, Reading};

pub const DIALECT: Dialect = Dialect {
    marks: &["openinference.instrumentation.crewai"],
    steering: &[("HumanFeedbackPending", PAUSES)],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    match (reading.kind, reading.record.name.strip_suffix(".kickoff")) {
        (SpanKind::Step, Some(crew)) => {
            // A crew or flow without a name is called after its id, which is new each time.
            let generic = ["Crew", "Flow"].into_iter().find(|generic| {
                crew.strip_prefix(generic).is_some_and(|id| id.starts_with('_') && id.matches('-').count() == 4)
            });
            reading.kind = SpanKind::Workflow;
            reading.fill(Field::Workflow, generic.or(Some(crew)));
        }
        // The input is the agent's whole configuration. Its task shows only in the result.
        (SpanKind::Agent, _) if reading.member(Field::Input, &["agent"]).is_some() => {
            reading.fill(Field::Agent, reading.member(Field::Input, &["agent", "role"]));
            reading.fill(Field::Task, reading.member(Field::Output, &["description"]));
            let context = reading.member(Field::Input, &["context"]).filter(|context| !context.is_empty());
            reading.clear(Field::Input);
            reading.set(Field::Input, context);
            reading.set(Field::Output, reading.member(Field::Output, &["raw"]));
        }
        _ => {}
    }
}
