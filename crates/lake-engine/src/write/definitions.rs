//! Creating, dropping and labelling views and macros.

use lake_catalog::{Change, Macro, MacroOverload, View};
use lake_spec::{MacroId, ViewId};

use super::{Existing, Pending};
use crate::names::check_new_name;
use crate::{Error, ErrorKind, Result, TableName};

fn taken(thing: String, hint: &str) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{thing} already exists")).with_hint(hint)
}

impl Pending {
    /// A view that is replaced hands on its comment.
    pub(crate) fn create_view(
        &mut self,
        name: &TableName,
        sql: String,
        column_aliases: Vec<String>,
        existing: Existing,
    ) -> Result<()> {
        let schema_id = self.scope.schema(self.scope.schema_name_of(name)?)?.id;
        check_new_name("view", name.name())?;
        column_aliases.iter().try_for_each(|alias| check_new_name("column", alias))?;
        if self.scope.objects().table(schema_id, name.name()).is_some() {
            return Err(taken(format!("table {name}"), "drop it first, or choose another name"));
        }
        let old = self.scope.find_view(name).cloned();
        if let Some(old) = &old {
            if existing != Existing::Replace {
                return Err(taken(format!("view {name}"), "replace it with CREATE OR REPLACE"));
            }
            self.scope.changes_mut().push(Change::DropView(old.id));
        }
        let (uuid, comment) = ((self.scope.lake.0.options.ids)(), old.and_then(|old| old.comment));
        let changes = self.scope.changes_mut();
        let id = ViewId(changes.next_id());
        changes.push(Change::CreateView(View {
            id,
            uuid,
            schema_id,
            name: name.name().into(),
            sql,
            column_aliases,
            comment,
        }));
        Ok(())
    }

    pub(crate) fn rename_view(&mut self, name: &TableName, new: &str) -> Result<()> {
        let old = self.scope.view(name)?.clone();
        self.check_name_is_free(&self.scope.name_in(old.schema_id, new), &old.name)?;
        let changes = self.scope.changes_mut();
        changes.push(Change::DropView(old.id));
        let id = ViewId(changes.next_id());
        changes.push(Change::CreateView(View { id, name: new.into(), ..old }));
        Ok(())
    }

    pub(crate) fn drop_view(&mut self, name: &TableName) -> Result<()> {
        let id = self.scope.view(name)?.id;
        self.scope.changes_mut().push(Change::DropView(id));
        Ok(())
    }

    pub(crate) fn comment_view(&mut self, name: &TableName, text: Option<String>) -> Result<()> {
        let view = self.scope.view(name)?.id;
        self.scope.changes_mut().push(Change::CommentView { view, text });
        Ok(())
    }

    pub(crate) fn create_macro(
        &mut self,
        name: &TableName,
        returns_table: bool,
        overloads: Vec<MacroOverload>,
        existing: Existing,
    ) -> Result<()> {
        let schema_id = self.scope.schema(self.scope.schema_name_of(name)?)?.id;
        check_new_name("macro", name.name())?;
        match (
            self.scope.objects().find_macro(schema_id, name.name(), returns_table).cloned(),
            existing,
        ) {
            (None, _) => {}
            (Some(_), Existing::Keep) => return Ok(()),
            (Some(_), Existing::Fail) => {
                return Err(taken(format!("macro {name}"), "replace it with CREATE OR REPLACE"));
            }
            (Some(old), Existing::Replace) => self.drop_macro(&old),
        }
        let changes = self.scope.changes_mut();
        let id = MacroId(changes.next_id());
        changes.push(Change::CreateMacro(Macro {
            id,
            schema_id,
            name: name.name().into(),
            returns_table,
            overloads,
        }));
        Ok(())
    }

    pub(crate) fn drop_macro(&mut self, dropped: &Macro) {
        self.scope.changes_mut().push(Change::DropMacro(dropped.clone()));
    }
}
