//! Changes to a query's syntax tree, before DataFusion plans it.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, CastKind, DataType, Expr, FunctionArg, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName, Query, Select, SelectItem, TableAlias, TableFactor,
    VisitMut, VisitorMut,
};
use lake_spec::{Column, ColumnType, fold};

use super::cast::LakeCast;
use super::insert::number_text;
use super::naming::{Aliases, REPEATED, expression_name};
use super::parser::parse_text;
use super::tokens::Spelling;
use super::types::parse_type;
use crate::{Error, Result};

/// Returns the spelling of the aliases, those that it has added included.
pub(super) fn rewrite(tree: &mut impl VisitMut, spelling: &Spelling) -> Result<Aliases> {
    let mut rewriter = Rewriter { spelling, depth: 0, aliases: Aliases::default() };
    match tree.visit(&mut rewriter) {
        ControlFlow::Continue(()) => Ok(rewriter.aliases),
        ControlFlow::Break(error) => Err(error),
    }
}

struct Rewriter<'a> {
    spelling: &'a Spelling,
    /// How many queries the current one is nested in.
    depth: usize,
    aliases: Aliases,
}

impl Rewriter<'_> {
    fn note_alias(&mut self, alias: &Ident) {
        self.aliases.add(&alias.value, self.spelling.of(alias), self.depth);
    }

    fn note_column_aliases(&mut self, alias: &TableAlias) {
        alias.columns.iter().for_each(|column| self.note_alias(&column.name));
    }

    /// Names an expression that has no alias as DuckDB would, and unlike any other in its list.
    fn name_item(&mut self, item: &mut SelectItem, taken: &mut HashSet<String>) {
        match item {
            SelectItem::ExprWithAlias { alias, .. } => {
                let spelled = self.spelling.of(alias);
                while !taken.insert(alias.value.clone()) {
                    alias.value.push(REPEATED);
                }
                self.aliases.add(&alias.value, spelled, self.depth);
            }
            SelectItem::UnnamedExpr(expr) => {
                let name = expression_name(expr, self.spelling);
                let mut unique = name.as_deref().map_or_else(|| expr.to_string(), fold);
                while !taken.insert(unique.clone()) {
                    unique.push(REPEATED);
                }
                match name {
                    Some(name) => self.aliases.add(&unique, name, self.depth),
                    None if unique.ends_with(REPEATED) => {}
                    None => return,
                }
                let expr = std::mem::replace(expr, Expr::value(ast::Value::Null));
                *item = SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('"', unique) };
            }
            _ => {}
        }
    }

    fn cast(argument: Expr, to: &Column, is_try: bool) -> Expr {
        call(&LakeCast::function_name(to, is_try), vec![argument])
    }

    /// What to put in the place of an expression whose parts have not been visited yet.
    fn replacement(&self, expr: &mut Expr) -> Result<Option<Expr>> {
        let text = |text: String| Expr::value(ast::Value::SingleQuotedString(text));
        let type_of = |data_type: &DataType| parse_text(&data_type.to_string(), parse_type);
        Ok(match expr {
            Expr::Cast { kind, expr: argument, data_type, .. } => {
                let to = type_of(data_type)?;
                // As a double, the literal would lose digits before the cast saw it.
                let digits = number_text(argument)
                    .filter(|digits| to.column_type.is_numeric() && !digits.contains(['e', 'E']));
                let argument = digits
                    .map_or_else(|| std::mem::replace(&mut **argument, text(String::new())), text);
                Some(Self::cast(argument, &to, *kind == CastKind::TryCast))
            }
            Expr::TypedString(typed) => Some(Self::cast(
                Expr::Value(typed.value.clone()),
                &type_of(&typed.data_type)?,
                false,
            )),
            // DataFusion takes `.name` only straight after a column, and elsewhere wants `.'name'`.
            Expr::CompoundFieldAccess { root, access_chain } => {
                let is_column = matches!(**root, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
                for access in access_chain
                    .iter_mut()
                    .skip_while(|access| is_column && matches!(access, AccessExpr::Dot(_)))
                {
                    if let AccessExpr::Dot(Expr::Identifier(name)) = access {
                        *access = AccessExpr::Dot(text(std::mem::take(&mut name.value)));
                    }
                }
                None
            }
            Expr::Dictionary(fields) => {
                fields.iter_mut().for_each(|field| field.key.value = self.spelling.of(&field.key));
                None
            }
            Expr::Value(value) if matches!(value.value, ast::Value::HexStringLiteral(_)) => {
                return Err(Error::unsupported("hexadecimal literals are not supported")
                    .with_hint(r"write a number in decimal, and a blob as '\xAB'::BLOB"));
            }
            _ => number_text(expr).and_then(|digits| {
                let to = Column::new("", exact_type(&digits)?);
                Some(Self::cast(text(digits), &to, false))
            }),
        })
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.depth += 1;
        query
            .with
            .iter()
            .flat_map(|with| &with.cte_tables)
            .for_each(|cte| self.note_column_aliases(&cte.alias));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        if select.projection.is_empty() {
            return ControlFlow::Break(Error::invalid("syntax error: SELECT names no column"));
        }
        let mut taken = HashSet::new();
        select.projection.iter_mut().for_each(|item| self.name_item(item, &mut taken));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. } = factor
        {
            self.note_column_aliases(alias);
        }
        // DataFusion would ignore these, and return all the rows.
        if let TableFactor::Table { sample: Some(_), .. }
        | TableFactor::Table { with_ordinality: true, .. }
        | TableFactor::Derived { sample: Some(_), .. } = factor
        {
            return ControlFlow::Break(Error::unsupported(
                "TABLESAMPLE and WITH ORDINALITY are not supported",
            ));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match self.replacement(expr) {
            Ok(Some(replacement)) => *expr = replacement,
            Ok(None) => {}
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }
}

/// A call of the function with exactly this name.
pub(super) fn call(name: &str, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    Expr::Function(ast::Function {
        name: ObjectName::from(vec![Ident::with_quote('"', name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The type for a number literal that DataFusion's `BIGINT` or `DOUBLE` would not hold as typed.
fn exact_type(digits: &str) -> Option<ColumnType> {
    let Some((whole, fraction)) = digits.split_once('.').filter(|_| !digits.contains(['e', 'E']))
    else {
        return (digits.parse::<i64>().is_err() && digits.parse::<i128>().is_ok())
            .then_some(ColumnType::Int128);
    };
    let significant = |text: &str| text.replace(['-', '.'], "").trim_matches('0').to_owned();
    (significant(&digits.parse::<f64>().ok()?.to_string()) != significant(digits)).then_some(())?;
    let precision = whole.trim_start_matches('-').len() + fraction.len();
    ColumnType::decimal(precision.try_into().ok()?, fraction.len().try_into().ok()?)
}
