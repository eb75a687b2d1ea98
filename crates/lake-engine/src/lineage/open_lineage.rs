//! A graph as OpenLineage events.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{Edge, EdgeKind, Graph, Node, Role};

const SPEC: &str = "https://openlineage.io/spec";
const PRODUCER: &str = concat!("urn:lake:", env!("CARGO_PKG_VERSION"));

/// Which of OpenLineage's events to make.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpenLineageEvents {
    /// A completed run for each table that is made from others.
    #[default]
    Run,
    /// The same without a run.
    Job,
    /// One for each table, sources too.
    Dataset,
}

/// How to write OpenLineage events.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OpenLineageOptions {
    /// Which events.
    pub events: OpenLineageEvents,
    /// That of the jobs and the datasets. The default is `lake`.
    pub namespace: Option<String>,
    /// The id of the first run, from which those of the others are counted up. By default they are random.
    pub run_id: Option<Uuid>,
    /// By default, now.
    pub time: Option<SystemTime>,
}

fn facet(name: &str, version: &str, mut members: Value) -> Value {
    members["_producer"] = PRODUCER.into();
    members["_schemaURL"] = format!("{SPEC}/facets/{version}/{name}.json#/$defs/{name}").into();
    members
}

fn without_nulls(mut value: Value) -> Value {
    value.as_object_mut().into_iter().for_each(|members| members.retain(|_, own| !own.is_null()));
    value
}

fn transformation(kind: EdgeKind, expression: Option<&str>) -> Value {
    let (of, subtype) =
        (if kind.is_direct() { "DIRECT" } else { "INDIRECT" }, kind.name().map(str::to_uppercase));
    without_nulls(json!({"type": of, "subtype": subtype, "description": expression}))
}

impl Graph {
    /// The events, each as one line of JSON.
    pub fn to_open_lineage(&self, options: &OpenLineageOptions) -> Vec<String> {
        let (graph, namespace) = (self.trimmed(), options.namespace.as_deref().unwrap_or("lake"));
        let time = DateTime::<Utc>::from(options.time.unwrap_or_else(SystemTime::now));
        let is_wanted = |node: &&Node| {
            options.events == OpenLineageEvents::Dataset || node.role != Some(Role::Source)
        };
        let event = |(node, number): (&Node, u128)| {
            let edges: Vec<_> = graph.edges.iter().filter(|edge| edge.target == node.id).collect();
            let sources: BTreeSet<_> = edges.iter().map(|edge| &edge.source).collect();
            // With all their columns, since a server takes a schema for the whole of it.
            let dataset = |id: &str, edges: &[&Edge]| {
                self.node(id).map(|node| dataset(node, edges, namespace))
            };
            let inputs: Vec<_> = sources.into_iter().filter_map(|id| dataset(id, &[])).collect();
            let sql = node.sql.as_ref().map(|sql| {
                json!({"sql": facet("SQLJobFacet", "1-1-0", json!({"query": sql, "dialect": "duckdb"}))})
            });
            let job =
                without_nulls(json!({"namespace": namespace, "name": node.id, "facets": sql}));
            let own = dataset(&node.id, &edges);
            let (name, mut event) = match options.events {
                OpenLineageEvents::Dataset => ("DatasetEvent", json!({"dataset": own})),
                OpenLineageEvents::Job => {
                    ("JobEvent", json!({"job": job, "inputs": inputs, "outputs": [own]}))
                }
                OpenLineageEvents::Run => {
                    let counted =
                        |first: Uuid| Uuid::from_u128(first.as_u128().wrapping_add(number));
                    let run = json!({"runId": options.run_id.map_or_else(Uuid::now_v7, counted)});
                    (
                        "RunEvent",
                        json!({"eventType": "COMPLETE", "run": run, "job": job, "inputs": inputs, "outputs": [own]}),
                    )
                }
            };
            event["eventTime"] = time.to_rfc3339_opts(SecondsFormat::Millis, true).into();
            event["producer"] = PRODUCER.into();
            event["schemaURL"] = format!("{SPEC}/2-0-2/OpenLineage.json#/$defs/{name}").into();
            event.to_string()
        };
        graph.nodes.iter().filter(is_wanted).zip(0..).map(event).collect()
    }

    /// Posts each event to `url`, such as `http://localhost:5000/api/v1/lineage`, and returns how many.
    ///
    /// `api_key` is sent as a bearer token. It stops at the first event that is refused.
    #[cfg(feature = "http")]
    pub async fn emit_open_lineage(
        &self,
        options: &OpenLineageOptions,
        url: &str,
        api_key: Option<&str>,
    ) -> crate::Result<usize> {
        let events = self.to_open_lineage(options);
        let (count, context) =
            (events.len(), format!("cannot post to {}", crate::text::shown(url)));
        crate::storage::post_json(url, api_key, events)
            .await
            .map_err(|error| error.context(context))?;
        Ok(count)
    }
}

/// `edges` are those into it.
fn dataset(node: &Node, edges: &[&Edge], namespace: &str) -> Value {
    let columns = node.columns.iter().map(|own| {
        without_nulls(json!({"name": own.name, "type": own.column_type, "description": own.label}))
    });
    let schema =
        facet("SchemaDatasetFacet", "1-2-0", json!({"fields": columns.collect::<Vec<_>>()}));
    let version = node.version.map(|version| {
        facet("DatasetVersionDatasetFacet", "1-0-1", json!({"datasetVersion": version.to_string()}))
    });
    let input = |(name, field): (&str, &str), transformations: Vec<Value>| json!({"namespace": namespace, "name": name, "field": field, "transformations": transformations});
    let (mut direct, mut indirect) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for edge in edges {
        if edge.kind.is_direct() {
            let how = vec![transformation(edge.kind, edge.expression.as_deref())];
            direct.entry(&edge.target_column).or_default().push(input(edge.from(), how));
        } else {
            indirect.entry(edge.from()).or_default().extend(edge.kinds());
        }
    }
    let fields: Map<_, _> =
        direct.into_iter().map(|(name, all)| (name.clone(), json!({"inputFields": all}))).collect();
    let whole: Vec<_> = (indirect.into_iter())
        .map(|(from, kinds)| {
            input(from, kinds.into_iter().map(|kind| transformation(kind, None)).collect())
        })
        .collect();
    let lineage = (!edges.is_empty()).then(|| {
        facet("ColumnLineageDatasetFacet", "1-2-0", json!({"fields": fields, "dataset": whole}))
    });
    let facets =
        without_nulls(json!({"schema": schema, "version": version, "columnLineage": lineage}));
    json!({"namespace": namespace, "name": node.id, "facets": facets})
}
