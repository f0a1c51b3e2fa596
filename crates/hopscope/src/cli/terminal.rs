//! Writing to a terminal or a pipe. Colour follows NO_COLOR and CLICOLOR, and is left out of pipes.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use hopscope_model::{Money, Spend, Timestamp};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
/// Shown for what is not known.
pub const UNKNOWN: &str = "-";

/// `println!` that knows about colour and closed pipes.
macro_rules! outln {
    () => { $crate::cli::write_line("") };
    ($($arguments:tt)*) => { $crate::cli::write_line(&format!($($arguments)*)) };
}
pub(crate) use outln;

pub fn write_line(line: &str) {
    stop_if_unwritten(writeln!(anstream::stdout(), "{line}"));
}

/// For data, which is written as it is.
pub fn write_bytes(bytes: &[u8]) {
    stop_if_unwritten(std::io::stdout().write_all(bytes));
}

fn stop_if_unwritten(outcome: std::io::Result<()>) {
    match outcome {
        Ok(()) => {}
        // `head` has seen enough.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            eprintln!("error: cannot write the output: {error}");
            std::process::exit(1)
        }
    }
}

/// `COLUMNS`, else the terminal's width. A pipe has none.
pub fn width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    let measured = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    stated.or_else(|| std::io::stdout().is_terminal().then(measured)?)
}

/// Trace text as one line that cannot move the cursor, set colours or reverse the writing direction.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(steers, " ")
}

/// The same, keeping line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Cut to at most `width` cells.
pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or_default();
        used < width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}

/// Cut or padded to exactly `width` cells.
pub fn fit(text: &str, width: usize) -> String {
    let clipped = clip(text, width);
    let padding = " ".repeat(width.saturating_sub(clipped.width()));
    clipped + &padding
}

/// Prints trace text after `lead`, wrapped to the terminal with a hanging indent.
pub fn paragraph(style: Style, lead: &str, text: &str) {
    let room = width().map_or(usize::MAX, |width| width.saturating_sub(lead.width()).max(10));
    let mut lines = vec![String::new()];
    for word in printable(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.is_empty() => *line = clip(word, room),
            Some(line) if line.width() + 1 + word.width() <= room => *line += &format!(" {word}"),
            _ => lines.push(clip(word, room)),
        }
    }
    outln!("{style}{lead}{style:#}{}", lines.join(&format!("\n{}", " ".repeat(lead.width()))));
}

pub fn local_time(time: Timestamp) -> String {
    jiff::Timestamp::from(time)
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_are_measured_in_cells() {
        assert_eq!(fit("热泵的效率", 6), "热泵… ");
        assert_eq!(fit("abc", 3), "abc");
        assert_eq!(count(1_234_567), "1,234,567");
    }

    #[test]
    fn trace_text_cannot_steer_the_terminal() {
        assert_eq!(printable("a\x1b[2J\r\nb\u{202e}\u{9b}"), "a [2J  b  ");
    }
}
