//! Figures and names as text, alike in the command line, MCP and alert messages.

use hopscope_model::{Money, Score, SpanKind, SpanView, Spend, Text};
use serde::Serialize;

/// Shown for what is not known.
pub const UNKNOWN: &str = "-";

/// Trace text as one line that cannot move the cursor, set colours or reverse the writing direction.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(steers, " ")
}

/// The same, keeping line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// With thousands separated.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 call`, `1,200 calls`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or(UNKNOWN.into(), |value| value.to_string())
}

/// A plus sign says that unpriced calls are missing from it.
pub fn cost(spend: &Spend) -> String {
    match (spend.cost_usd, spend.unpriced_calls) {
        (None, 0) => UNKNOWN.into(),
        (None, _) => "unpriced".into(),
        (Some(cost), 0) => cost.to_string(),
        (Some(cost), _) => format!("{cost}+"),
    }
}

/// `part` as a percentage of `whole`.
pub fn share(part: Option<Money>, whole: Option<Money>) -> String {
    let known = part.zip(whole).filter(|(_, whole)| whole.0 > 0);
    or_unknown(known.map(|(part, whole)| format!("{:.0}%", 100.0 * part.as_usd() / whole.as_usd())))
}

pub fn score_text(score: &Score) -> String {
    match (&score.label, score.value) {
        (Some(label), _) => label.to_string(),
        (None, Some(value)) => format!("{}", (value * 100.0).round() / 100.0),
        (None, None) => UNKNOWN.into(),
    }
}

/// An enum's variant as the API spells it.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

/// The agent, tool or model that a span is about, or else its own name.
pub fn subject(span: &SpanView) -> &Text {
    let subject = match span.kind {
        SpanKind::Agent => span.agent.as_ref(),
        SpanKind::Tool => span.tool.as_ref(),
        SpanKind::Llm | SpanKind::Embedding => span.call.as_ref().and_then(|call| call.model.as_ref()),
        _ => None,
    };
    subject.unwrap_or(&span.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_separated() {
        assert_eq!([999, 1_234_567].map(count), ["999", "1,234,567"]);
    }

    #[test]
    fn trace_text_cannot_steer_the_terminal() {
        assert_eq!(printable("a\x1b[2J\r\nb\u{202e}\u{9b}"), "a [2J  b  ");
    }
}
