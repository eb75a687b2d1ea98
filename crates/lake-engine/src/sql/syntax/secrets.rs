//! The grammar of `CREATE SECRET` and `DROP SECRET`.

use lake_spec::fold;

use super::Parser;
use super::command::{Command, Setting};
use crate::{Error, Result};

impl Parser<'_> {
    /// `None` if the statement is another.
    pub(super) fn secret_statement(&mut self) -> Result<Option<Command>> {
        let start = self.position;
        let verb = self.eat_any(&["create or replace", "create", "drop"]);
        let is_persistent =
            self.eat_any(&["persistent", "temporary", "temp"]) == Some("persistent");
        if verb.is_none() || !self.eat("secret") {
            self.position = start;
            return Ok(None);
        }
        if is_persistent {
            return Err(Error::unsupported(
                "a secret lasts for its session, and cannot be PERSISTENT",
            )
            .with_hint("keep credentials in the provider's variables or profile"));
        }
        if verb == Some("drop") {
            return Ok(Some(Command::DropSecret {
                if_exists: self.eat("if exists"),
                name: self.label()?,
            }));
        }
        let existing = self.existing(verb != Some("create"))?;
        let name = (!self.at("(")).then(|| self.label()).transpose()?;
        let options =
            self.list_in_parentheses(Self::secret_option)?.into_iter().flatten().collect();
        Ok(Some(Command::CreateSecret { name, existing, options }))
    }

    /// A list of scopes is a setting for each.
    fn secret_option(&mut self) -> Result<Vec<Setting>> {
        let (span, name) = (self.here(), fold(&self.label()?));
        let end = self.eat_any(&["[", "("]).map(|open| if open == "[" { "]" } else { ")" });
        let mut settings = Vec::new();
        loop {
            settings.push(Setting { name: name.clone(), value: self.setting_value()?, span });
            if end.is_none() || !self.eat(",") {
                return end.map_or(Ok(()), |end| self.expect(end)).map(|()| settings);
            }
        }
    }
}
