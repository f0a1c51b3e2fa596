//! From the text of a filter to its terms.

use std::fmt;
use std::ops::Range;

use super::{Comparison, Filter, Measure, Term, Test};
use crate::{FindingKind, Nanos, OVERALL, RunClass, RunStatus, Text, Timestamp};

const MAX_TERMS: usize = 64;
const MAX_CHARS: usize = 4096;
const KEYS: [&str; 20] = [
    "agent", "tool", "model", "workflow", "status", "finding", "user", "thread", "is", "id", "since", "until", "cost",
    "duration", "tokens", "spans", "errors", "hops", "score", "attr",
];

/// A mistake in a filter. It prints as the message, then the filter with the mistake underlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilterError {
    pub message: String,
    /// In characters, not bytes.
    pub range: Range<usize>,
    text: Text,
}

impl std::error::Error for FilterError {}

impl fmt::Display for FilterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skipped = self.range.start.saturating_sub(50);
        let shown = self.text.chars().skip(skipped).take(100).map(|c| if c.is_control() { ' ' } else { c });
        let (indent, marks) = (" ".repeat(self.range.start - skipped), "^".repeat(self.range.len().clamp(1, 50)));
        write!(f, "{}\n  {}\n  {indent}{marks}", self.message, String::from_iter(shown))
    }
}

impl Filter {
    /// Reads the filter language. Times such as `since:24h` count back from `now`.
    pub fn parse(text: &str, now: Timestamp) -> Result<Self, FilterError> {
        let mut parser = Parser { chars: text.chars().take(MAX_CHARS + 1).collect(), at: 0, now };
        if parser.chars.len() > MAX_CHARS {
            return Err(parser.error(MAX_CHARS..MAX_CHARS + 1, format!("a filter has at most {MAX_CHARS} characters")));
        }
        let mut terms = Vec::new();
        loop {
            parser.take_while(char::is_whitespace);
            let start = parser.at;
            if parser.peek().is_none() {
                return Ok(Self { terms });
            }
            terms.push(parser.term()?);
            if terms.len() > MAX_TERMS {
                return Err(parser.error(start..parser.at, format!("a filter has at most {MAX_TERMS} terms")));
            }
        }
    }
}

struct Parser {
    chars: Vec<char>,
    at: usize,
    now: Timestamp,
}

impl Parser {
    fn term(&mut self) -> Result<Term, FilterError> {
        let negated = self.chars.get(self.at + 1).is_some_and(|next| !next.is_whitespace()) && self.eat('-');
        let start = self.at;
        if self.peek() == Some('"') {
            let phrase = self.quoted()?;
            if phrase.trim().is_empty() {
                return Err(self.error(start..self.at, "the phrase is empty".into()));
            }
            return Ok(Term { negated, test: Test::Phrase(phrase) });
        }
        let mut key = self.take_while(|c| !c.is_whitespace() && !":<>=\"".contains(c));
        if key.ends_with('.') && self.peek() == Some('"') {
            key += &self.quoted()?;
        }
        let key_range = start..self.at;
        let is_key =
            key.starts_with(|c: char| c.is_ascii_alphabetic()) && !self.chars[self.at..].starts_with(&[':', '/', '/']);
        let test = match self.comparison().filter(|_| is_key) {
            Some(comparison) => self.keyed(&key, key_range, comparison)?,
            None => self.word(start)?,
        };
        Ok(Term { negated, test })
    }

    fn word(&mut self, start: usize) -> Result<Test, FilterError> {
        self.at = start;
        let word = self.take_while(|c| !c.is_whitespace());
        let message = match word.as_str() {
            "AND" | "OR" | "NOT" => format!("{word} is not an operator: every term must match, and - negates one"),
            "<" | "<=" | "=" | ">=" | ">" => format!("{word} takes no spaces around it, as in cost{word}0.5"),
            _ => return Ok(Test::Phrase(word)),
        };
        Err(self.error(start..self.at, message))
    }

    fn keyed(&mut self, key: &str, key_range: Range<usize>, comparison: Comparison) -> Result<Test, FilterError> {
        let (head, name) = key.split_once('.').unwrap_or((key, ""));
        let head = head.to_ascii_lowercase();
        if !KEYS.contains(&head.as_str()) || (!name.is_empty() && head != "attr" && head != "score") {
            return Err(self.error(key_range, unknown_key(key, &head, name)));
        }
        if head == "attr" && name.is_empty() {
            return Err(self.error(key_range, "attr needs a key, as in attr.app.customer:acme".into()));
        }
        let start = self.at;
        let value = if self.peek() == Some('"') { self.quoted()? } else { self.take_while(|c| !c.is_whitespace()) };
        if self.at == start {
            return Err(self.error(key_range.start..start, format!("{key} needs a value")));
        }
        let test = match measure(&head, name) {
            Some(measure) => amount(&measure, &value).map(|value| Test::Measure { measure, comparison, value }),
            None if comparison == Comparison::Equal => equality(&head, name, &value, self.now),
            None => {
                return Err(self.error(key_range.end..start, format!("{key} cannot be compared; write {key}:VALUE")));
            }
        };
        test.map_err(|message| self.error(start..self.at, message))
    }

    /// `cost:>1` is read like `cost>1`.
    fn comparison(&mut self) -> Option<Comparison> {
        let colon = self.eat(':');
        if self.eat('<') {
            Some(if self.eat('=') { Comparison::LessOrEqual } else { Comparison::Less })
        } else if self.eat('>') {
            Some(if self.eat('=') { Comparison::GreaterOrEqual } else { Comparison::Greater })
        } else {
            (colon || self.eat('=')).then_some(Comparison::Equal)
        }
    }

    fn quoted(&mut self) -> Result<String, FilterError> {
        let (start, mut text) = (self.at, String::new());
        self.at += 1;
        while let Some(next) = self.peek() {
            self.at += 1;
            match next {
                '"' => return Ok(text),
                '\\' if self.eat('"') => text.push('"'),
                '\\' if self.eat('\\') => text.push('\\'),
                _ => text.push(next),
            }
        }
        Err(self.error(start..self.at, "this quote is never closed".into()))
    }

    fn peek(&self) -> Option<char> {
        self.chars.get(self.at).copied()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let taken: String = self.chars[self.at..].iter().take_while(|c| wanted(**c)).collect();
        self.at += taken.chars().count();
        taken
    }

    fn error(&self, range: Range<usize>, message: String) -> FilterError {
        FilterError { message, range, text: String::from_iter(&self.chars).into() }
    }
}

fn measure(key: &str, name: &str) -> Option<Measure> {
    Some(match key {
        "cost" => Measure::CostUsd,
        "duration" => Measure::DurationMs,
        "tokens" => Measure::Tokens,
        "spans" => Measure::Spans,
        "errors" => Measure::Errors,
        "hops" => Measure::Hops,
        "score" => Measure::Score(if name.is_empty() { OVERALL } else { name }.into()),
        _ => return None,
    })
}

fn amount(measure: &Measure, text: &str) -> Result<f64, String> {
    let (digits, scale) = match (measure, text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Measure::DurationMs, ..) => return text.parse().map(Nanos::as_millis_f64).map_err(|error| error.to_string()),
        (Measure::CostUsd, ..) => (text.strip_prefix('$').unwrap_or(text), 1.0),
        (_, Some(thousands), _) => (thousands, 1e3),
        (_, _, Some(millions)) => (millions, 1e6),
        _ => (text, 1.0),
    };
    let number = digits.parse::<f64>().ok().map(|number| number * scale);
    number.filter(|number| number.is_finite()).ok_or_else(|| format!("{text:?} is not a number"))
}

fn equality(key: &str, name: &str, value: &str, now: Timestamp) -> Result<Test, String> {
    Ok(match key {
        "agent" => Test::Agent(value.into()),
        "tool" => Test::Tool(value.into()),
        "model" => Test::Model(value.into()),
        "workflow" => Test::Workflow(value.into()),
        "user" => Test::User(value.into()),
        "thread" => Test::Thread(value.into()),
        "status" => one_of(value, RunStatus::ALL.map(|status| (status.as_str(), Test::Status(status))))?,
        "finding" => one_of(value, FindingKind::ALL.map(|kind| (kind.as_str(), Test::Finding(kind))))?,
        "is" => one_of(
            value,
            [
                ("agentic", Test::Class(Some(RunClass::Agentic))),
                ("plain", Test::Class(Some(RunClass::Plain))),
                ("replay", Test::Class(Some(RunClass::Replay))),
                ("any", Test::Class(None)),
                ("pinned", Test::Pinned),
                ("open", Test::Open),
            ],
        )?,
        "since" => Test::Since(time(value, now)?),
        "until" => Test::Until(time(value, now)?),
        "id" if (1..=32).contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Test::IdPrefix(value.to_ascii_lowercase().into())
        }
        "id" => return Err(format!("{value:?} is not 1 to 32 hexadecimal digits")),
        _ => Test::Attribute { key: name.into(), value: value.into() },
    })
}

fn one_of<const N: usize>(value: &str, choices: [(&str, Test); N]) -> Result<Test, String> {
    let names = choices.each_ref().map(|(name, _)| *name);
    let chosen = choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    chosen.map(|(_, test)| test).ok_or_else(|| format!("{value:?} is not one of {}", names.join(", ")))
}

fn time(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    if let Ok(ago) = text.parse::<Nanos>() {
        return Ok(now - ago);
    }
    let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
    let time = text.parse::<jiff::Timestamp>().or_else(in_utc);
    time.map(Timestamp::from)
        .map_err(|_| format!("{text:?} is not a time such as 24h, 2027-01-31 or 2027-01-31T09:00:00Z"))
}

fn unknown_key(key: &str, head: &str, name: &str) -> String {
    let nearest = KEYS.into_iter().map(|known| (edits(head, known), known)).min();
    match nearest.filter(|(edits, known)| *edits <= 1 + known.len() / 4 || head.starts_with(known)) {
        Some((_, known)) if name.is_empty() => format!("unknown key {key:?}; did you mean {known}?"),
        Some((_, known @ ("attr" | "score"))) => format!("unknown key {key:?}; did you mean {known}.{name}?"),
        _ => format!("unknown key {key:?}; write attr.{key} for an attribute, or quote the term to search for it"),
    }
}

/// Levenshtein distance.
fn edits(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (done, from) in from.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], done + 1);
        for (at, to) in to.bytes().enumerate() {
            let best = (diagonal + usize::from(from != to)).min(row[at] + 1).min(row[at + 1] + 1);
            diagonal = std::mem::replace(&mut row[at + 1], best);
        }
    }
    row[to.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp(100 * 86_400_000_000_000);

    fn test_of(text: &str) -> Test {
        let [term] = Filter::parse(text, NOW).unwrap().terms.try_into().unwrap();
        term.test
    }

    fn mistake(text: &str) -> String {
        Filter::parse(text, NOW).unwrap_err().to_string()
    }

    #[test]
    fn reads_each_kind_of_term() {
        let measure = |measure, comparison, value| Test::Measure { measure, comparison, value };
        assert_eq!(test_of(r#"agent:"Senior \"R\" Analyst""#), Test::Agent("Senior \"R\" Analyst".into()));
        assert_eq!(test_of("model:llama3:8b"), Test::Model("llama3:8b".into()));
        assert_eq!(test_of("Status=ERROR"), Test::Status(RunStatus::Error));
        assert_eq!(test_of("cost:>=$0.5"), measure(Measure::CostUsd, Comparison::GreaterOrEqual, 0.5));
        assert_eq!(test_of("duration>10s"), measure(Measure::DurationMs, Comparison::Greater, 1e4));
        assert_eq!(test_of("tokens<=50k"), measure(Measure::Tokens, Comparison::LessOrEqual, 5e4));
        assert_eq!(test_of(r#"score."a b"<3"#), measure(Measure::Score("a b".into()), Comparison::Less, 3.0));
        assert_eq!(test_of("attr.app.Id:x"), Test::Attribute { key: "app.Id".into(), value: "x".into() });
        assert_eq!(test_of("id:AB1"), Test::IdPrefix("ab1".into()));
        for word in ["https://example.com/?a=1", "12:30", "热泵", "-"] {
            assert_eq!(test_of(word), Test::Phrase(word.into()));
        }
    }

    #[test]
    fn times_narrow_one_range() {
        let range = |text| Filter::parse(text, NOW).unwrap().time_range();
        let day = |count: i64| Some(Timestamp(count * 86_400_000_000_000));
        assert_eq!(range("since:7d since:24h"), (day(99), None));
        assert_eq!(range("since:1970-01-02 until:1970-01-04T02:00:00+02:00"), (day(1), day(3)));
        assert_eq!(range("-since:1d -until:2d"), (day(98), day(99)));
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        assert_eq!(mistake("热 agnet:x"), "unknown key \"agnet\"; did you mean agent?\n  热 agnet:x\n    ^^^^^");
        assert_eq!(mistake("cost>abc"), "\"abc\" is not a number\n  cost>abc\n       ^^^");
        for text in
            ["agent:", "agent>1", "\"open", "status:bad", "since:soon", "id:xyz", "cost>NaN", "a OR b", "cost > 1"]
        {
            assert!(mistake(text).ends_with('^'), "{text}");
        }
        assert!(mistake(&"a ".repeat(65)).starts_with("a filter has at most 64 terms"));
    }

    #[test]
    fn every_short_jumble_parses_or_points_inside_itself() {
        let pieces = ["-", "\"", "\\", ":", ">", "=", " ", ".", "é", "attr", "cost", "since"];
        for mut seed in 0..pieces.len().pow(4) {
            let mut text = String::new();
            for _ in 0..4 {
                text += pieces[seed % pieces.len()];
                seed /= pieces.len();
            }
            if let Err(error) = Filter::parse(&text, NOW) {
                assert!(error.range.end <= text.chars().count() && error.to_string().ends_with('^'), "{text}");
            }
        }
    }
}
