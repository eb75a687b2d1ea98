//! The constant arguments of table functions and of `CALL`.

use std::collections::VecDeque;

use lake_spec::{Column, ColumnType, Value, fold};

use super::{Binder, Env};
use crate::catalogs::Catalogs;
use crate::scope::Scope;
use crate::sql::flag;
use crate::sql::syntax::ast::{Expr, Kind};
use crate::{Error, RebuildOptions, Result};

/// The constant arguments of a call. Each is taken once, and none may be left over.
pub(crate) struct Arguments {
    function: String,
    positional: VecDeque<(Value, Column)>,
    named: Vec<(String, (Value, Column))>,
}

impl Arguments {
    pub(crate) fn next(&mut self, what: &str) -> Result<(Value, Column)> {
        self.positional
            .pop_front()
            .ok_or_else(|| Error::invalid(format!("{} lacks an argument: {what}", self.function)))
    }

    pub(crate) fn next_text(&mut self, what: &str) -> Result<Option<String>> {
        self.next(what).map(|(value, column)| value.to_text(&column))
    }

    /// The same, where NULL will not do.
    pub(crate) fn required_text(&mut self, what: &str) -> Result<String> {
        self.next_text(what)?
            .ok_or_else(|| Error::invalid(format!("{what} cannot be NULL in {}", self.function)))
    }

    /// For a call in which a NULL must not pass for an argument that was left out.
    pub(crate) fn refuse_nulls(&self) -> Result<()> {
        let named = self
            .named
            .iter()
            .find(|(_, (value, _))| *value == Value::Null)
            .map(|(name, _)| name.as_str());
        let null = named.or(self
            .positional
            .iter()
            .any(|(value, _)| *value == Value::Null)
            .then_some("an argument"));
        null.map_or(Ok(()), |what| {
            Err(Error::invalid(format!("{what} cannot be NULL in {}", self.function)))
        })
    }

    pub(crate) fn named_flag(&mut self, name: &str) -> Result<Option<bool>> {
        let invalid = |text| Error::invalid(format!("{name} is true or false, and not {text}"));
        self.named_text(&[name]).map(|text| flag(&text).ok_or_else(|| invalid(text))).transpose()
    }

    pub(crate) fn named<T: std::str::FromStr>(
        &mut self,
        name: &str,
        expected: &str,
    ) -> Result<Option<T>> {
        let invalid = |text| Error::invalid(format!("{name} is {expected}, and not {text}"));
        self.named_text(&[name]).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// The text of the argument with one of these names.
    pub(crate) fn named_text(&mut self, names: &[&str]) -> Option<String> {
        self.named_value(names).and_then(|(value, column)| value.to_text(&column))
    }

    pub(crate) fn named_value(&mut self, names: &[&str]) -> Option<(Value, Column)> {
        let place = self.named.iter().position(|(name, _)| names.contains(&name.as_str()))?;
        Some(self.named.remove(place).1)
    }

    /// The lake that comes before a short name, or else as the first argument.
    pub(crate) fn take_catalog<'a>(
        &mut self,
        function: &[String],
        catalogs: &'a Catalogs,
    ) -> Result<&'a Scope> {
        match function {
            [catalog, _] => catalogs.scope(catalog),
            [name] if !fold(name).starts_with("ducklake_") => {
                catalogs.scope(&catalogs.current.catalog)
            }
            _ => catalogs.scope(&self.next_text("the catalog, as in 'lake'")?.unwrap_or_default()),
        }
    }

    /// Those of `rebuild` and `stale_tables`: any number of tables, and two options.
    pub(crate) fn rebuild_options(
        &mut self,
        scope: &Scope,
        catalogs: &Catalogs,
    ) -> Result<RebuildOptions> {
        self.refuse_nulls()?;
        let mut options = RebuildOptions::default();
        while !self.positional.is_empty() {
            options.tables.push(catalogs.argument_name(
                scope,
                None,
                self.required_text("a table")?,
            ));
        }
        while let Some(text) = self.named_text(&["skip"]) {
            let list = Value::parse(&text, &Column::list("", Column::new("", ColumnType::Varchar)));
            let names =
                if let Ok(Value::List(names)) = list { names } else { vec![Value::Text(text)] };
            let names = names.iter().filter_map(|name| name.to_scalar_text(&ColumnType::Varchar));
            options.skip.extend(names.map(|name| catalogs.argument_name(scope, None, name)));
        }
        options.replay_changes = self.named_flag("replay_changes")?.unwrap_or(false);
        options.discard_changes = self.named_flag("discard_changes")?.unwrap_or(false);
        Ok(options)
    }

    pub(crate) fn has_positional(&self) -> bool {
        !self.positional.is_empty()
    }

    pub(crate) fn finish(self) -> Result<()> {
        match (self.named.first(), self.positional.is_empty()) {
            (Some((name, _)), _) => {
                Err(Error::invalid(format!("{} has no argument named {name}", self.function)))
            }
            (None, false) => {
                Err(Error::invalid(format!("{} has too many arguments", self.function)))
            }
            (None, true) => Ok(()),
        }
    }
}

impl Binder<'_> {
    pub(crate) fn arguments(&self, function: &[String], args: &[Expr]) -> Result<Arguments> {
        self.constants(function, args, Env::new(&self.planner.catalogs))
    }

    pub(super) fn constants(
        &self,
        function: &[String],
        args: &[Expr],
        env: Env,
    ) -> Result<Arguments> {
        let mut all = Arguments {
            function: function.join("."),
            positional: VecDeque::new(),
            named: Vec::new(),
        };
        for arg in args {
            let (name, expr) = match (&arg.kind, arg.args.as_slice()) {
                (Kind::Named(name), [value]) => (Some(name), value),
                (Kind::Operator("="), [Expr { kind: Kind::Name(name), .. }, value]) => {
                    (name.last(), value)
                }
                _ => (None, arg),
            };
            let typed = self.detached(expr, "an argument", env)?;
            let value = typed
                .constant(&format!("an argument of {}", all.function))
                .map_err(|error| error.at(expr.span))?;
            match name {
                Some(name) => all.named.push((fold(name), (value, typed.ty))),
                None => all.positional.push_back((value, typed.ty)),
            }
        }
        Ok(all)
    }
}
