//! Aligned columns.

use anstyle::Style;
use comfy_table::{CellAlignment, presets};

use super::{FAINT, Output, PLAIN, printable};
use crate::cli::error::Result;

pub(crate) struct Table {
    grid: comfy_table::Table,
    /// For each row: its style, and a styled remark after its last column.
    styles: Vec<(Style, Style, String)>,
    right_aligned: Vec<usize>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right. With no headings there is no header.
    pub(crate) fn new(headings: &[&str]) -> Self {
        let right_aligned = (0..headings.len()).filter(|&column| headings[column].starts_with('>')).collect();
        let mut table = Self { grid: comfy_table::Table::new(), styles: Vec::new(), right_aligned };
        table.grid.load_style(presets::NOTHING);
        if !headings.is_empty() {
            table.push(headings.iter().map(|heading| heading.trim_start_matches('>')), (FAINT, PLAIN, String::new()));
        }
        table
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.marked_row(cells, PLAIN, "");
    }

    pub(crate) fn marked_row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>, style: Style, mark: &str) {
        self.push(cells, (PLAIN, style, mark.into()));
    }

    fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>, styles: (Style, Style, String)) {
        // Escaped before they are measured, which also keeps each row on one line.
        self.grid.add_row(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()));
        self.styles.push(styles);
    }

    pub(crate) fn print(mut self, out: &mut Output) -> Result {
        for column in self.grid.column_iter_mut() {
            column.set_padding((0, 2));
            if self.right_aligned.contains(&column.index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.grid.lines().zip(self.styles).try_for_each(|(line, (style, mark_style, mark))| {
            out.spans(&[(style, if mark.is_empty() { line.trim_end() } else { &line }), (mark_style, &mark)])
        })
    }
}
