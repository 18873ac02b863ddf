//! Columns that line up.

use std::ops::Range;

use super::{Line, Style, Text};
use crate::RankSet;

const GUTTER: usize = 2;

/// A cell wider than this overflows, so that one long name cannot widen every row.
const WIDEST_COLUMN: usize = 64;

/// Rows of cells, added to a [`Text`] by [`Text::append`].
///
/// A row's last cell may run on past its column. A column that is empty throughout takes no room.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Every cell's content, end to end. A report may have millions of rows.
    content: String,
    /// The style and length of each piece of that.
    pieces: Vec<(Style, u32)>,
    cells: Vec<Cell>,
    rows: Vec<Row>,
    right_aligned: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    pieces: u32,
    width: u32,
}

#[derive(Clone, Debug)]
struct Row {
    cells: Range<usize>,
    subject: Option<Box<RankSet>>,
}

impl Table {
    /// A table that starts with a row of headings.
    pub fn with_headings(headings: &[&str]) -> Self {
        let mut table = Self::default();
        table.row(headings.iter().map(|&heading| Style::Faint.of(heading)));
        table
    }

    /// Aligns these columns, counted from 0, to the right.
    pub fn align_right(mut self, columns: &[usize]) -> Self {
        self.right_aligned = columns.to_vec();
        self
    }

    /// Adds a row.
    pub fn row<L: Into<Line>>(&mut self, cells: impl IntoIterator<Item = L>) {
        let (first, mut subject) = (self.cells.len(), None);
        for cell in cells {
            let (cell, earlier): (Line, _) = (cell.into(), self.pieces.len());
            self.content.push_str(&cell.content);
            let pieces = cell.pieces();
            (self.pieces).extend(pieces.map(|(style, piece)| (style, piece.len() as u32)));
            self.cells.push(Cell {
                pieces: (self.pieces.len() - earlier) as u32,
                width: cell.width() as u32,
            });
            subject = subject.or(cell.subject);
        }
        let filled = self.cells[first..].iter().rposition(|cell| cell.pieces > 0);
        self.cells
            .truncate(first + filled.map_or(0, |last| last + 1));
        let cells = first..self.cells.len();
        self.rows.push(Row { cells, subject });
    }

    fn widths(&self) -> Vec<usize> {
        let columns = self.rows.iter().map(|row| row.cells.len()).max();
        let mut widths = vec![0; columns.unwrap_or(0)];
        for row in &self.rows {
            let row = &self.cells[row.cells.clone()];
            for (column, cell) in row.iter().enumerate() {
                let runs_on = column + 1 == row.len() && !self.right_aligned.contains(&column);
                let width = if runs_on { 0 } else { cell.width as usize };
                widths[column] = widths[column].max(width.min(WIDEST_COLUMN));
            }
        }
        widths
    }
}

impl From<Table> for Text {
    fn from(table: Table) -> Self {
        let widths = table.widths();
        let room = widths.iter().sum::<usize>() + WIDEST_COLUMN;
        let mut pieces = (table.pieces.iter()).scan(&*table.content, |rest, &(style, length)| {
            let piece;
            (piece, *rest) = rest.split_at(length as usize);
            Some((style, piece))
        });
        let lay_out = |Row { cells, subject }| {
            let (content, mut owed) = (String::with_capacity(room), 0);
            let mut line = Line {
                content,
                subject,
                ..Line::default()
            };
            for (column, cell) in table.cells[cells].iter().enumerate() {
                let slack = widths[column].saturating_sub(cell.width as usize);
                let to_right = table.right_aligned.contains(&column);
                let before = if to_right { slack } else { 0 };
                line.pad(owed + before);
                let own = pieces.by_ref().take(cell.pieces as usize);
                own.for_each(|(style, piece)| line.push(style, piece));
                owed = slack - before + if widths[column] == 0 { 0 } else { GUTTER };
            }
            line
        };
        let lines = table.rows.into_iter().map(lay_out).collect();
        Self { lines }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_last_cells_run_on() {
        let mut table = Table::with_headings(&["rank", "", "call", "n"]).align_right(&[3]);
        table.row(["0", "", "MPI_Recv", "100"]);
        table.row(["", "", "a remark that runs on", ""]);
        let expected = "rank  call        n\n0     MPI_Recv  100\n      a remark that runs on\n";
        assert_eq!(Text::from(table).to_string(), expected);
    }
}
