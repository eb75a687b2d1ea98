//! A list of descriptions as rows, so that it prints in every format.

use std::sync::Arc;
use std::time::SystemTime;

use lake_engine::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use lake_engine::text;

use crate::failure::Result;

pub(crate) struct Listing<'a, T> {
    items: &'a [T],
    columns: Vec<(&'static str, ArrayRef)>,
}

impl<'a, T> Listing<'a, T> {
    pub(crate) fn of(items: &'a [T]) -> Self {
        Self { items, columns: Vec::new() }
    }

    fn column(mut self, name: &'static str, array: ArrayRef) -> Self {
        self.columns.push((name, array));
        self
    }

    pub(crate) fn text<S: AsRef<str>>(
        self,
        name: &'static str,
        get: impl Fn(&'a T) -> Option<S>,
    ) -> Self {
        let array: StringArray = self.items.iter().map(get).collect();
        self.column(name, Arc::new(array))
    }

    pub(crate) fn number<N: TryInto<i64>>(
        self,
        name: &'static str,
        get: impl Fn(&T) -> Option<N>,
    ) -> Self {
        let array: Int64Array = self.items.iter().map(|item| get(item)?.try_into().ok()).collect();
        self.column(name, Arc::new(array))
    }

    pub(crate) fn flag(self, name: &'static str, get: impl Fn(&T) -> bool) -> Self {
        let array: BooleanArray = self.items.iter().map(|item| Some(get(item))).collect();
        self.column(name, Arc::new(array))
    }

    pub(crate) fn time(self, name: &'static str, get: impl Fn(&T) -> SystemTime) -> Self {
        self.text(name, |item| Some(text::time(get(item))))
    }

    pub(crate) fn rows(self) -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter(self.columns).map_err(lake_engine::Error::from)?)
    }
}
