//! Columns that line up.

use super::{Line, Style, Text};

const GUTTER: usize = 2;

/// A cell wider than this overflows, so that one long name cannot widen every row.
const WIDEST_COLUMN: usize = 64;

/// Rows of cells, added to a [`Text`] by [`Text::append`].
///
/// A row's last cell may run on past its column. A column that is empty throughout takes no room.
#[derive(Clone, Debug, Default)]
pub struct Table {
    rows: Vec<Vec<Line>>,
    right_aligned: Vec<usize>,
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
        let mut cells: Vec<Line> = cells.into_iter().map(Into::into).collect();
        while cells.pop_if(|cell| cell.content.is_empty()).is_some() {}
        self.rows.push(cells);
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            for (column, cell) in row.iter().enumerate() {
                let runs_on = column + 1 == row.len() && !self.right_aligned.contains(&column);
                let width = if runs_on { 0 } else { cell.width() };
                widths[column] = widths[column].max(width.min(WIDEST_COLUMN));
            }
        }
        widths
    }
}

impl From<Table> for Text {
    fn from(table: Table) -> Self {
        let widths = table.widths();
        let mut text = Self::default();
        for row in table.rows {
            let (mut line, mut owed) = (Line::default(), 0);
            line.content
                .reserve(widths.iter().sum::<usize>() + WIDEST_COLUMN);
            for (column, cell) in row.into_iter().enumerate() {
                let slack = widths[column].saturating_sub(cell.width());
                let to_right = table.right_aligned.contains(&column);
                let before = if to_right { slack } else { 0 };
                line.pad(owed + before);
                line = line + cell;
                owed = slack - before + if widths[column] == 0 { 0 } else { GUTTER };
            }
            text.line(line);
        }
        text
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
