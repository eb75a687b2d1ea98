//! Lineage as a user sees it to whom some schemas are closed: it starts at the tables that are open.

use super::stored::{Input, Read};
use super::{Ledger, Recorded};
use crate::Grant;

impl Ledger {
    pub(super) fn leave_out_closed(&mut self, grant: &Grant) {
        let is_open = |table: &_, steps: &[Recorded]| {
            let mut created = steps.iter().filter_map(|step| step.lineage.created.as_ref());
            self.heir(*table).is_some() || created.any(|own| grant.opens(&own.name[0]))
        };
        let closed = self.steps.iter().filter(|(table, steps)| !is_open(table, steps));
        for table in closed.map(|(table, _)| *table).collect::<Vec<_>>() {
            self.steps.remove(&table);
        }
        self.steps.values_mut().flatten().for_each(|step| step.leave_out_closed(grant));
    }
}

impl Recorded {
    fn leave_out_closed(&mut self, grant: &Grant) {
        let definitions = &mut self.lineage.definitions;
        let closed = definitions.extract_if(.., |own| !grant.opens(&own.name[0]));
        let mut names_closed = closed.count() > 0;
        for read in &mut self.lineage.reads {
            if matches!(&read.input, Input::Table(own) if own.is_closed_to(grant)) {
                // It keeps its place, by which edges name the others. With no columns it starts none.
                *read = Read { input: Input::Outside(String::new()), columns: Vec::new() };
                names_closed = true;
            }
        }
        if names_closed {
            self.text = None;
        }
    }
}
