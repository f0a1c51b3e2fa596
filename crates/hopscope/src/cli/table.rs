//! Aligned columns that fit the terminal.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{DIM, PLAIN, UNKNOWN, clip, fit, outln, printable, width};

const GUTTER: &str = "  ";
/// No column is squeezed below this. If that is not enough, the line is cut.
const NARROWEST: usize = 12;

/// Cells may be trace text. Columns of numbers are aligned on the right.
pub struct Table {
    rows: Vec<(Style, Vec<String>)>,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.styled_row(DIM, headings);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.styled_row(PLAIN, cells);
    }

    pub fn styled_row(&mut self, style: Style, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push((style, cells.into_iter().map(|cell| printable(cell.as_ref())).collect()));
    }

    pub fn print(&self) {
        outln!("{}", self.lines(width()).join("\n"));
    }

    /// The headings, then each row.
    pub fn lines(&self, room: Option<usize>) -> Vec<String> {
        let columns = self.rows[0].1.len();
        let cells = |column: usize| self.rows.iter().filter_map(move |(_, cells)| cells.get(column));
        let numeric: Vec<bool> = (0..columns).map(|column| cells(column).skip(1).all(|cell| is_number(cell))).collect();
        let mut widths: Vec<usize> =
            (0..columns).map(|column| cells(column).map(|cell| cell.width()).max().unwrap_or(0)).collect();
        let room = room.unwrap_or(usize::MAX);
        let mut excess = (widths.iter().sum::<usize>() + GUTTER.len() * columns.saturating_sub(1)).saturating_sub(room);
        // The last columns give way first, since the first say which row it is.
        for column in (0..columns).rev().filter(|column| !numeric[*column]) {
            let given = excess.min(widths[column].saturating_sub(NARROWEST));
            (widths[column], excess) = (widths[column] - given, excess - given);
        }
        let line = |(style, cells): &(Style, Vec<String>)| {
            let aligned =
                cells.iter().zip(&widths).zip(&numeric).map(|((cell, width), numeric)| {
                    if *numeric { format!("{cell:>width$}") } else { fit(cell, *width) }
                });
            format!("{style}{}{style:#}", clip(aligned.collect::<Vec<_>>().join(GUTTER).trim_end(), room))
        };
        self.rows.iter().map(line).collect()
    }
}

/// A count, an amount, a share or a duration.
fn is_number(cell: &str) -> bool {
    let is_figure = |word: &str| word.chars().all(|c| c.is_ascii_digit() || "$.,%+-".contains(c));
    cell.split(' ').all(|word| is_figure(word) || ["ms", "s", "min", "h", "unpriced", "new", UNKNOWN].contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_gives_way_and_numbers_align_right() {
        let mut table = Table::new(["AGENT", "COST", "QUERY"]);
        table.row(["writer", "$0.0123", "How well do heat pumps work in cold climates?"]);
        table.row(["研究员", "$12.50", "Why?"]);
        assert_eq!(table.lines(Some(36))[1..], ["writer  $0.0123  How well do heat p…", "研究员   $12.50  Why?"]);
    }
}
