//! Aligned columns.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{FAINT, Output, PLAIN, printable};
use crate::cli::error::Result;

/// A wider cell overhangs its column, so that one long name does not pad every other row.
const MAX_COLUMN_WIDTH: usize = 120;

pub(crate) struct Table {
    rows: Vec<Row>,
    is_right_aligned: Vec<bool>,
}

struct Row {
    cells: Vec<String>,
    style: Style,
    /// A remark after the last column.
    mark: (Style, String),
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right. With no headings there is no header.
    pub(crate) fn new(headings: &[&str]) -> Self {
        let is_right_aligned = headings.iter().map(|heading| heading.starts_with('>')).collect();
        let cells = headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect();
        let header = Row { cells, style: FAINT, mark: Default::default() };
        Self { rows: if headings.is_empty() { Vec::new() } else { vec![header] }, is_right_aligned }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.marked_row(cells, PLAIN, "");
    }

    pub(crate) fn marked_row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>, style: Style, mark: &str) {
        // Escaped before they are measured.
        let cells = cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect();
        self.rows.push(Row { cells, style: PLAIN, mark: (style, mark.into()) });
    }

    /// A line of text between the rows, which has no say in the widths of the columns.
    pub(crate) fn note(&mut self, style: Style, text: &str) {
        self.marked_row([""; 0], style, text);
    }

    pub(crate) fn print(self, out: &mut Output) -> Result {
        let columns = self.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns).map(|column| self.width_of(column)).collect();
        self.rows.iter().try_for_each(|Row { cells, style, mark: (mark_style, mark) }| {
            let mut line = String::new();
            for (column, width) in widths.iter().enumerate().filter(|_| !cells.is_empty()) {
                let cell = cells.get(column).map_or("", String::as_str);
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                let is_right_aligned = self.is_right_aligned.get(column) == Some(&true);
                line.extend(if is_right_aligned { [&*padding, cell, "  "] } else { [cell, &*padding, "  "] });
            }
            out.spans(&[(*style, if mark.is_empty() { line.trim_end() } else { &line }), (*mark_style, mark)])
        })
    }

    fn width_of(&self, column: usize) -> usize {
        let widths = self.rows.iter().filter_map(|row| Some(row.cells.get(column)?.width()));
        widths.filter(|&width| width <= MAX_COLUMN_WIDTH).max().unwrap_or(0)
    }
}
