//! Queries as text, in the normalised form that DuckDB prints and stores.

use lake_spec::{quote_text, same_name};

use super::ast::{
    Body, Condition, Cte, Entry, Expr, From, GroupBy, Item, Join, Pivot, PivotKey, Query, Select,
    Show, Source, Unpivot,
};
use super::print::{Printer, clause, dotted, list, name};
use crate::names::DEFAULT_SCHEMA;

fn alias(alias: Option<&String>) -> String {
    alias.map(|alias| format!(" AS {}", name(alias))).unwrap_or_default()
}

fn names_in_parentheses(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("({})", list(names, |n| name(n))) }
}

impl Printer<'_> {
    pub(crate) fn query(self, query: &Query) -> String {
        // A CTE hides a table from those after it, and from itself if it is recursive.
        let visible = |ctes: &[Cte]| -> Vec<&str> {
            let is_hidden = |name: &str| ctes.iter().any(|cte| same_name(&cte.name, name));
            self.in_main.iter().copied().filter(|name| !is_hidden(name)).collect()
        };
        let is_recursive = query.ctes.iter().any(|cte| cte.is_recursive);
        let with = if is_recursive { "WITH RECURSIVE " } else { "WITH " };
        let ctes: Vec<_> = query.ctes.iter().enumerate().collect();
        let ctes = clause(with, &ctes, |(index, cte)| {
            let columns = names_in_parentheses(&cte.columns);
            let in_main = &visible(&query.ctes[..index + usize::from(cte.is_recursive)]);
            format!("{}{columns} AS ({})", name(&cte.name), self.with(in_main).query(&cte.query))
        });
        ctes + &self.with(&visible(&query.ctes)).without_ctes(query)
    }

    fn without_ctes(self, query: &Query) -> String {
        let body = match &query.body {
            Body::Select(select) => self.select(select),
            Body::Set(operator, inputs) => {
                let all = if operator.all { " ALL" } else { "" };
                let by_name = if operator.by_name { " BY NAME" } else { "" };
                let inputs: Vec<_> =
                    inputs.iter().map(|q| format!("({})", self.query(q))).collect();
                inputs.join(&format!(" {}{all}{by_name} ", operator.name))
            }
        };
        [
            body,
            self.order_by(" ORDER BY ", &query.order_by),
            self.optional(" LIMIT ", &query.limit),
            self.optional(" OFFSET ", &query.offset),
        ]
        .concat()
    }

    fn optional(self, words: &str, expr: &Option<Expr>) -> String {
        clause(words, expr.as_slice(), |expr| self.expr(expr))
    }

    fn items(self, items: &[Item]) -> String {
        list(items, |item| self.expr(&item.expr) + &alias(item.alias.as_ref()))
    }

    fn select(self, select: &Select) -> String {
        let distinct = match select.distinct.as_deref() {
            None => String::new(),
            Some([]) => "DISTINCT ".into(),
            Some(on) => format!("DISTINCT ON ({}) ", self.exprs(on)),
        };
        let group_by = match &select.group_by {
            GroupBy::None => String::new(),
            GroupBy::All => " GROUP BY ALL".into(),
            GroupBy::Sets(sets) => match sets.as_slice() {
                [only] if !only.is_empty() => format!(" GROUP BY {}", self.exprs(only)),
                _ => {
                    let sets = list(sets, |set| format!("({})", self.exprs(set)));
                    format!(" GROUP BY GROUPING SETS ({sets})")
                }
            },
        };
        [
            format!("SELECT {distinct}{}", self.items(&select.items)),
            clause(" FROM ", select.from.as_slice(), |from| self.from(from)),
            self.optional(" WHERE ", &select.filter),
            group_by,
            self.optional(" HAVING ", &select.having),
            self.optional(" QUALIFY ", &select.qualify),
        ]
        .concat()
    }

    fn table(self, parts: &[String]) -> String {
        match parts {
            [only] if self.in_main.iter().any(|own| same_name(own, only)) => {
                format!("{DEFAULT_SCHEMA}.{}", name(only))
            }
            _ => self.qualified(parts, 1),
        }
    }

    fn from(self, from: &From) -> String {
        let alias = alias(from.alias.as_ref()) + &names_in_parentheses(&from.columns);
        let source = match &from.source {
            Source::Table { name, at: None } => self.table(name),
            Source::Table { name, at: Some(at) } => {
                let unit = if at.is_time { "TIMESTAMP" } else { "VERSION" };
                let (name, value) = (self.table(name), self.expr(&at.value));
                return format!("{name}{alias} AT ({unit} => {value})");
            }
            Source::File(path) => quote_text(path),
            Source::Function { name, args, ordinality } => {
                let ordinality = if *ordinality { " WITH ORDINALITY" } else { "" };
                format!("{}({}){ordinality}", self.qualified(name, 1), self.exprs(args))
            }
            Source::Query(query) => format!("({})", self.query(query)),
            Source::Values(rows) => {
                let rows = list(rows, |row| format!("({})", self.exprs(row)));
                format!("(VALUES {rows}) AS valueslist")
            }
            Source::Join(join) if alias.is_empty() => self.join(join),
            Source::Join(join) => format!("({})", self.join(join)),
            Source::Pivot(pivot) => self.pivot(pivot),
            Source::Unpivot(unpivot) => self.unpivot(unpivot),
            Source::Describe(query) => format!("(DESCRIBE {})", self.query(query)),
            Source::Summarize(query) => format!("(SUMMARIZE {})", self.query(query)),
            Source::Show(Show::Tables(of)) if of.is_empty() => "(SHOW TABLES)".into(),
            Source::Show(Show::Tables(of)) => format!("(SHOW TABLES FROM {})", dotted(of)),
            Source::Show(Show::AllTables) => "(SHOW ALL TABLES)".into(),
            Source::Show(Show::Schemas) => "(SHOW SCHEMAS)".into(),
            Source::Show(Show::Databases) => "(SHOW DATABASES)".into(),
        };
        source + &alias
    }

    /// A table, or joins in parentheses.
    fn operand(self, from: &From) -> String {
        match (&from.source, &from.alias) {
            (Source::Join(_), None) => format!("({})", self.from(from)),
            _ => self.from(from),
        }
    }

    fn join(self, join: &Join) -> String {
        let (left, right) = (self.from(&join.left), self.operand(&join.right));
        let asof = if join.is_asof { "ASOF " } else { "" };
        let kind = format!("{asof}{:?} JOIN", join.kind).to_ascii_uppercase();
        match &join.condition {
            Condition::On(on) => format!("{left} {kind} {right} ON ({})", self.expr(on)),
            Condition::Using(keys) => {
                format!("{left} {kind} {right} USING {}", names_in_parentheses(keys))
            }
            Condition::Natural => format!("{left} NATURAL {kind} {right}"),
            Condition::Cross => format!("{left} CROSS JOIN {right}"),
            Condition::Positional => format!("{left} POSITIONAL JOIN {right}"),
        }
    }

    fn entries(self, entries: &[Entry]) -> String {
        list(entries, |entry| match entry.exprs.as_slice() {
            [only] => self.expr(only) + &alias(entry.alias.as_ref()),
            several => format!("({}){}", self.exprs(several), alias(entry.alias.as_ref())),
        })
    }

    fn pivot(self, pivot: &Pivot) -> String {
        let input = self.operand(&pivot.input);
        let groups = clause(" GROUP BY ", &pivot.group_by, |group| name(group));
        let using =
            if pivot.using.is_empty() { "count_star()".into() } else { self.items(&pivot.using) };
        if pivot.on.is_empty() {
            return format!("(PIVOT {input} USING {using}{groups})");
        }
        let key = |key: &PivotKey| {
            format!(" ({}) IN ({})", self.exprs(&key.exprs), self.entries(&key.values))
        };
        format!(
            "{input} PIVOT ({using} FOR{}{groups})",
            pivot.on.iter().map(key).collect::<String>()
        )
    }

    fn unpivot(self, unpivot: &Unpivot) -> String {
        let nulls = if unpivot.include_nulls { "INCLUDE NULLS " } else { "" };
        let (input, on) = (self.operand(&unpivot.input), self.entries(&unpivot.on));
        let values = names_in_parentheses(&unpivot.values);
        format!("{input} UNPIVOT {nulls}({values} FOR {} IN ({on}))", name(&unpivot.name))
    }
}
