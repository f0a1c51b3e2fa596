//! Writing to a terminal or a pipe. Colour follows NO_COLOR and CLICOLOR, and is left out of pipes.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use hopscope_model::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::wording::{count, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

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

/// Says how to get the page after the one that was just printed.
pub fn print_next_page(shown: usize, total: u64, total_capped: bool, cursor: &str) {
    let more = if total_capped { " or more" } else { "" };
    eprintln!("{shown} of {}{more}; for the next page add --cursor {cursor}", count(total));
}

pub fn local_time(time: Timestamp) -> String {
    jiff::Timestamp::from(time)
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_are_measured_in_cells() {
        assert_eq!(fit("热泵的效率", 6), "热泵… ");
        assert_eq!(fit("abc", 3), "abc");
    }
}
