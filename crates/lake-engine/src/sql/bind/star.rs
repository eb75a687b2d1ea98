//! `*` and `COLUMNS(…)`, which stand for several columns.

use lake_spec::{Value, same_name};

use super::names::{shown, unknown_column};
use super::{Binder, Env, Field};
use crate::names::unknown;
use crate::sql::functions::with_regex;
use crate::sql::syntax::ast::{Expr, Item, Kind, Star};
use crate::sql::syntax::{Span, print};
use crate::{Error, Result};

/// One of the columns that a star stands for.
#[derive(Clone)]
struct Choice {
    expr: Expr,
    name: String,
    /// What `\1` and its kin stand for in an alias.
    groups: Vec<String>,
}

impl Binder<'_> {
    /// The items that one item of a select list stands for.
    pub(super) fn expand(&self, item: &Item, env: Env) -> Result<Vec<Item>> {
        let Item { expr, alias } = item;
        let choices = match (&expr.kind, expr.args.first().map(|first| &first.kind)) {
            (Kind::Star(star), _) => self.star(star, expr.span, env),
            // `* LIKE 'x%'` and its kin test the names.
            (Kind::Operator("~~" | "!~~" | "~~*" | "!~~*" | "~~~"), Some(Kind::Star(_))) => {
                self.by_pattern(expr, env)
            }
            (_, Some(Kind::Star(_))) if expr.calls("regexp_full_match") => {
                self.by_pattern(expr, env)
            }
            (Kind::Not, _) if expr.args[0].calls("regexp_full_match") && has_star(expr) => {
                self.by_pattern(expr, env)
            }
            _ => return self.expand_columns(expr, alias.as_ref(), env),
        };
        let choices = choices.map_err(|error| error.at(expr.span))?;
        Ok(choices
            .into_iter()
            .map(|choice| choice.item(choice.expr.clone(), alias.as_ref()))
            .collect())
    }

    /// A copy of `expr` for each column that the `COLUMNS` in it choose.
    pub(super) fn expand_columns(
        &self,
        expr: &Expr,
        alias: Option<&String>,
        env: Env,
    ) -> Result<Vec<Item>> {
        let (mut expr, mut found, mut failure) = (expr.clone(), Vec::new(), None);
        expr.visit(&mut |part| {
            let is_columns = matches!(part.kind, Kind::Columns);
            let outcome = if is_columns {
                self.columns(part, env).map(|all| found.push(all))
            } else {
                self.unpack(part, env)
            };
            failure = failure.take().or(outcome.err().map(|error| error.at(part.span)));
            !is_columns
        });
        failure.map_or(Ok(()), Err)?;
        let Some(first) = found.first() else {
            return Ok(vec![Item { expr, alias: alias.cloned() }]);
        };
        if found
            .iter()
            .any(|other| !other.iter().map(|c| &c.name).eq(first.iter().map(|c| &c.name)))
        {
            return Err(Error::invalid(
                "all COLUMNS in one expression must choose the same columns",
            )
            .at(expr.span));
        }
        let copy = |(index, choice): (usize, &Choice)| {
            let (mut copy, mut lists) = (expr.clone(), found.iter());
            copy.visit(&mut |part| {
                let list = matches!(part.kind, Kind::Columns).then(|| lists.next()).flatten();
                list.inspect(|list| *part = list[index].expr.clone()).is_none()
            });
            choice.item(copy, alias)
        };
        Ok(first.iter().enumerate().map(copy).collect())
    }

    /// Puts the columns of each `*COLUMNS(…)` among the arguments of `expr`.
    fn unpack(&self, expr: &mut Expr, env: Env) -> Result<()> {
        while let Some(index) = expr.args.iter().position(|arg| matches!(arg.kind, Kind::Unpack)) {
            if !matches!(expr.kind, Kind::Call(_) | Kind::In { .. }) {
                return Err(Error::invalid(
                    "*COLUMNS can stand only among arguments, or in a list",
                ));
            }
            let items = self.expand_columns(&expr.args[index].args[0], None, env)?;
            expr.args.splice(index..=index, items.into_iter().map(|item| item.expr));
        }
        Ok(())
    }

    fn star(&self, star: &Star, span: Span, env: Env) -> Result<Vec<Choice>> {
        let fields = env.frame.map_or(&[][..], |frame| &frame.input.fields);
        let is_meant = |field: &Field| match star.table.as_slice() {
            [] => field.is_visible(),
            table => !field.is_virtual && field.is_in(table),
        };
        let column = |(index, field): (usize, &Field)| {
            (
                Field { is_merged: false, ..field.clone() },
                Expr::leaf(Kind::Input(index, field.name.clone()), span),
            )
        };
        let mut all: Vec<_> =
            fields.iter().enumerate().filter(|(_, field)| is_meant(field)).map(column).collect();
        if all.is_empty() {
            all = self.struct_star(&star.table, span, env)?;
        }
        let replaced = star.replace.iter().map(|(name, _)| std::slice::from_ref(name));
        let named = star
            .exclude
            .iter()
            .map(Vec::as_slice)
            .chain(star.rename.iter().map(|(name, _)| name.as_slice()));
        if let Some(name) =
            named.chain(replaced).find(|name| !all.iter().any(|(field, _)| field.is_named(name)))
        {
            return Err(unknown_column(
                &all.into_iter().map(|(field, _)| field).collect::<Vec<_>>(),
                name,
            ));
        }
        all.retain(|(field, _)| !star.exclude.iter().any(|name| field.is_named(name)));
        let choice = |(field, expr): (Field, Expr)| {
            let replacement = star.replace.iter().find(|(name, _)| same_name(name, &field.name));
            let renamed =
                star.rename.iter().find(|(name, _)| field.is_named(name)).map(|(_, new)| new);
            let name = renamed.or(replacement.map(|(name, _)| name)).unwrap_or(&field.name).clone();
            Choice {
                expr: replacement.map_or(expr, |(_, expr)| expr.clone()),
                groups: vec![name.clone()],
                name,
            }
        };
        Ok(all.into_iter().map(choice).collect())
    }

    /// The fields of the struct in `s.*`.
    fn struct_star(&self, name: &[String], span: Span, env: Env) -> Result<Vec<(Field, Expr)>> {
        let Some(wanted) = name.last() else { return Err(Error::invalid("* needs a FROM clause")) };
        let value = self.name(name, span, env).map_err(|_| {
            let tables = env
                .frame
                .iter()
                .flat_map(|frame| &frame.input.fields)
                .filter_map(|field| field.table.last());
            unknown(
                format!("table {} in FROM", shown(name)),
                wanted,
                tables.map(|t| (t.clone(), t.clone())).collect(),
            )
        })?;
        let member = |(field, value): (String, _)| {
            let expr = Expr::new(
                Kind::Field(field.clone()),
                vec![Expr::leaf(Kind::Name(name.into()), span)],
                span,
            );
            (Field::new(field, value), expr)
        };
        Ok(super::calls::members(&value)?.into_iter().map(member).collect())
    }

    /// Evaluates `expr` with `names` in the place of its star.
    fn over_names(&self, expr: &Expr, names: &Expr, env: Env) -> Result<Value> {
        let mut expr = expr.clone();
        expr.visit(&mut |part| {
            if matches!(part.kind, Kind::Star(_)) {
                *part = names.clone();
            }
            true
        });
        self.detached(&expr, "COLUMNS", env)?.constant("what COLUMNS takes")
    }

    /// The columns of the star in `expr`, or else all.
    fn candidates(&self, expr: &Expr, env: Env) -> Result<Vec<Choice>> {
        let mut star = Star::default();
        expr.clone().visit(&mut |part| {
            if let Kind::Star(found) = &part.kind {
                star = found.as_ref().clone();
            }
            true
        });
        self.star(&star, expr.span, env)
    }

    fn by_pattern(&self, test: &Expr, env: Env) -> Result<Vec<Choice>> {
        let mut chosen = Vec::new();
        for choice in self.candidates(test, env)? {
            if self.over_names(test, &choice.text(), env)? == Value::Boolean(true) {
                chosen.push(choice);
            }
        }
        not_empty(chosen, test)
    }

    fn columns(&self, columns: &Expr, env: Env) -> Result<Vec<Choice>> {
        let rule = &columns.args[0];
        let mut all = self.candidates(rule, env)?;
        if matches!(rule.kind, Kind::Star(_)) {
            return not_empty(all, rule);
        }
        let names = Expr::call("list_value", all.iter().map(Choice::text).collect(), rule.span);
        match self.over_names(rule, &names, env)? {
            Value::Text(pattern) => with_regex(&pattern, "", |regex| {
                all.retain_mut(|choice| {
                    let groups = regex.captures(&choice.name).into_iter().flat_map(|found| {
                        found
                            .iter()
                            .skip(1)
                            .map(|group| group.map_or("", |group| group.as_str()).to_owned())
                            .collect::<Vec<_>>()
                    });
                    choice.groups.extend(groups);
                    regex.is_match(&choice.name)
                });
                Ok(())
            })?,
            Value::List(names) => {
                let names: Vec<_> = names
                    .iter()
                    .map(|name| {
                        name.to_scalar_text(&lake_spec::ColumnType::Varchar).unwrap_or_default()
                    })
                    .collect();
                if let Some(name) = names
                    .iter()
                    .find(|name| !all.iter().any(|choice| same_name(&choice.name, name)))
                {
                    let fields = env.frame.map_or(&[][..], |frame| &frame.input.fields);
                    return Err(unknown_column(fields, std::slice::from_ref(name)));
                }
                all.retain(|choice| names.iter().any(|name| same_name(name, &choice.name)));
            }
            _ => {
                return Err(Error::invalid(
                    "COLUMNS takes *, a regular expression, a list of names or a lambda",
                ));
            }
        }
        not_empty(all, rule)
    }
}

fn has_star(expr: &Expr) -> bool {
    matches!(expr.kind, Kind::Star(_)) || expr.args.first().is_some_and(has_star)
}

fn not_empty(choices: Vec<Choice>, rule: &Expr) -> Result<Vec<Choice>> {
    match choices.is_empty() {
        true => Err(Error::not_found(format!("no column matches {}", print::column_name(rule)))),
        false => Ok(choices),
    }
}

impl Choice {
    fn text(&self) -> Expr {
        Expr::leaf(Kind::Text(self.name.clone()), self.expr.span)
    }

    fn item(&self, expr: Expr, alias: Option<&String>) -> Item {
        let fill_in = |alias: &String| {
            let groups = self.groups.iter().enumerate();
            groups.fold(alias.clone(), |alias, (index, group)| {
                alias.replace(&format!("\\{index}"), group)
            })
        };
        Item { expr, alias: Some(alias.map_or_else(|| self.name.clone(), fill_in)) }
    }
}
