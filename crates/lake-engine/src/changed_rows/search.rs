//! Finds text in cells, as they are shown.

use datafusion::arrow::array::{ArrayRef, AsArray};
use lake_spec::Column;
use lake_spec::arrow::to_values;
use regex::{Regex, RegexBuilder};

use crate::{Error, Result, RowFilter};

pub(crate) struct Search {
    pattern: Regex,
    /// Spares making text of every number, when none can match.
    may_be_in_number: bool,
}

impl Search {
    pub(crate) fn of(filter: &RowFilter) -> Result<Option<Self>> {
        let Some(text) = filter.search.as_ref().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        Ok(Some(Self {
            pattern: pattern.map_err(|_| Error::invalid("the text to search for is too long"))?,
            may_be_in_number: text
                .chars()
                .all(|c| c.is_ascii_digit() || "+-.einfaEINFA".contains(c)),
        }))
    }

    /// Whether each row has it.
    pub(crate) fn finds(
        &self,
        arrays: &[ArrayRef],
        columns: &[Column],
        rows: usize,
    ) -> Result<Vec<bool>> {
        let mut hits = vec![false; rows];
        let has = |text: Option<&str>| text.is_some_and(|text| self.pattern.is_match(text));
        for (array, column) in arrays.iter().zip(columns) {
            if let Some(texts) = array.as_string_view_opt() {
                hits.iter_mut().zip(texts).for_each(|(hit, text)| *hit = *hit || has(text));
            } else if self.may_be_in_number || !column.column_type.is_numeric() {
                for (hit, value) in hits.iter_mut().zip(to_values(array, column)?) {
                    *hit = *hit || has(value.to_text(column).as_deref());
                }
            }
        }
        Ok(hits)
    }
}
