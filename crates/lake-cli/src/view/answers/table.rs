//! One table or view: its columns, its recipe and its rows.

use lake_engine::arrow::array::AsArray;
use lake_engine::arrow::datatypes::Int64Type;
use lake_engine::{Definition, Params, Result, Step, TableName, text};
use serde_json::{Value, json};

use super::{PAGE_ROWS, Question, each, quote, quoted};
use crate::lexer::tokens;
use crate::view::Viewer;

/// Of the changes in place that follow a table's build.
const MOST_STEPS: usize = 20;

fn view_among<'a>(definitions: &'a [Definition], name: &TableName) -> Option<&'a str> {
    definitions.iter().find(|own| own.is_view && own.name == *name).map(|own| own.sql.as_str())
}

/// Those whose names the texts call, and those that these call in turn.
fn macros_called<'a>(
    mut texts: Vec<&'a str>,
    definitions: &'a [Definition],
) -> Vec<&'a Definition> {
    let mut unused: Vec<_> = definitions.iter().filter(|own| !own.is_view).collect();
    let mut called = Vec::new();
    while let Some(text) = texts.pop() {
        for name in
            tokens(text).windows(2).filter(|pair| pair[1].is("(")).filter_map(|pair| pair[0].name())
        {
            for found in unused.extract_if(.., |own| own.name.name().eq_ignore_ascii_case(&name)) {
                texts.push(&found.sql);
                called.push(found);
            }
        }
    }
    called
}

impl Viewer {
    pub(in crate::view) async fn definition(&self, name: &TableName) -> Result<Value> {
        let table = self.reader().describe(name).await?;
        let [partitioned_by, sorted_by] = [table.partitioned_by, table.sorted_by]
            .map(|keys| each(keys, |sql| self.sql(&sql).into()));
        let columns = each(table.columns, |column| {
            json!({
                "name": self.column(&column.name),
                "type": column.type_name,
                "label": column.label,
                "nullable": column.nullable,
                "default": column.default.map(|sql| self.sql(&sql)),
            })
        });
        Ok(json!({
            "table": table.name.to_string(),
            "label": table.label,
            "columns": columns,
            "partitioned_by": partitioned_by,
            "sorted_by": sorted_by,
        }))
    }

    pub(super) async fn recipe(&self, name: &TableName) -> Result<Value> {
        let definitions = self.reader().definitions().await?;
        let steps = match view_among(&definitions, name) {
            Some(_) => Vec::new(),
            None => self.reader().steps(Some(name.clone())).await?,
        };
        Ok(self.recipe_of(name, &steps.iter().collect::<Vec<_>>(), &definitions))
    }

    pub(in crate::view) fn recipe_of(
        &self,
        name: &TableName,
        steps: &[&Step],
        definitions: &[Definition],
    ) -> Value {
        let is_build = |step: &&Step| ["create", "replace", "import"].contains(&step.kind.as_str());
        let steps = &steps[steps.iter().rposition(is_build).unwrap_or(0)..];
        let (build, later) = steps.split_at(steps.len().min(1));
        let left_out = later.len().saturating_sub(MOST_STEPS);
        let (steps, view) = (build.iter().chain(&later[left_out..]), view_among(definitions, name));
        let texts = steps.clone().filter_map(|step| step.sql.as_deref()).chain(view);
        let macros =
            each(macros_called(texts.collect(), definitions), |own| self.sql(&own.sql).into());
        json!({
            "view_sql": view.map(|sql| self.sql(sql)),
            "steps": each(steps, |step| self.step(step)),
            "left_out": left_out,
            "macros": macros,
        })
    }

    pub(super) async fn rows(&self, name: &TableName, question: &Question) -> Result<Value> {
        let reader = self.reader();
        let columns = reader.describe(name).await?.columns;
        let names: Vec<_> = columns.iter().map(|column| quote(&column.name)).collect();
        let (mut source, mut params) = (quoted(name), Params::new());
        if let Some(search) = question.search.as_ref().filter(|search| !search.is_empty()) {
            let texts: Vec<_> = names.iter().map(|name| format!("{name}::VARCHAR")).collect();
            source += &format!(
                " WHERE contains(lower(concat_ws(chr(31), {})), lower($1))",
                texts.join(", ")
            );
            params = params.value(search.as_str());
        }
        let counted = reader
            .query_with(&format!("SELECT count(*) FROM {source}"), params.clone())
            .await?
            .batches()
            .await?;
        let counts =
            counted.iter().filter_map(|batch| batch.column(0).as_primitive_opt::<Int64Type>());
        let matches: i64 = counts.flat_map(|counts| counts.values()).sum();

        // Only an order that leaves no ties keeps a row from falling between two pages.
        let has_ids = view_among(&reader.definitions().await?, name).is_none()
            && !names.iter().any(|name| name.eq_ignore_ascii_case("\"rowid\""));
        let direction = if question.descending { " DESC" } else { "" };
        let mut order: Vec<_> =
            question.column.iter().map(|column| quote(column) + direction).collect();
        if has_ids {
            order.push("rowid".into());
        } else if matches > PAGE_ROWS as i64 {
            order.extend(names);
        }
        let order =
            if order.is_empty() { String::new() } else { format!("ORDER BY {}", order.join(", ")) };
        let offset = question.offset.min(matches.unsigned_abs());
        let page = reader
            .query_with(&format!("FROM {source} {order} LIMIT {PAGE_ROWS} OFFSET {offset}"), params)
            .await?;
        let (schema, mut rows) = (page.schema(), Vec::new());
        for batch in page.batches().await? {
            rows.extend(text::cells(&batch)?);
        }
        let columns = each(
            columns.iter().zip(schema.fields()),
            |(column, field)| json!({ "name": column.name, "type": column.type_name, "label": column.label, "is_numeric": field.data_type().is_numeric() }),
        );
        Ok(json!({ "columns": columns, "rows": rows, "matches": matches }))
    }
}
