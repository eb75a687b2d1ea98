"""What other programs make of lineage, for the tests. Each mode reads standard input.

sqlglot: a JSON object with `schema` and `queries`. Prints each output's source columns.
openlineage: events, one on each line. Builds each with OpenLineage's own classes.
graphml: a document. Prints its edges as an XML parser reads them.
"""

import json
import sys
from typing import Any
from xml.etree import ElementTree

from openlineage.client import event_v2, facet_v2
from sqlglot import exp, parse_one
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify

Json = dict[str, Any]


def sources(sql: str, schema: Json) -> list[list[str]]:
    query = qualify(parse_one(sql, dialect="duckdb"), schema=schema, dialect="duckdb")
    assert isinstance(query, exp.Query)
    outputs = []
    for name in query.named_selects:
        nodes = lineage(name, query, schema=schema, dialect="duckdb").walk()
        leaves = {
            f"{node.source.name}.{exp.to_column(node.name).name}"
            for node in nodes
            if isinstance(node.source, exp.Table)
        }
        outputs.append(sorted(leaves))
    return outputs


def facet(name: str, members: Json) -> Any:
    columns, schema = facet_v2.column_lineage_dataset, facet_v2.schema_dataset

    def inputs(fields: list[Json]) -> list[Any]:
        how = [[columns.Transformation(**t) for t in own.pop("transformations")] for own in fields]
        return [columns.InputField(**own, transformations=t) for own, t in zip(fields, how)]

    url, producer = members.pop("_schemaURL"), members.pop("_producer")
    if name == "schema":
        members["fields"] = [schema.SchemaDatasetFacetFields(**own) for own in members["fields"]]
    elif name == "columnLineage":
        fields = members["fields"].items()
        members["fields"] = {key: columns.Fields(inputs(own["inputFields"])) for key, own in fields}
        members["dataset"] = inputs(members["dataset"])
    built = {
        "schema": schema.SchemaDatasetFacet,
        "columnLineage": columns.ColumnLineageDatasetFacet,
        "version": facet_v2.dataset_version_dataset.DatasetVersionDatasetFacet,
        "sql": facet_v2.sql_job.SQLJobFacet,
    }[name](**members, producer=producer)
    assert built._schemaURL == url, url
    return built


def entity(kind: Any, members: Json) -> Any:
    facets = {name: facet(name, own) for name, own in members.pop("facets", {}).items()}
    return kind(**members, facets=facets)


def event(members: Json) -> str:
    url = members.pop("schemaURL")
    single = {"run": event_v2.Run, "job": event_v2.Job, "dataset": event_v2.StaticDataset}
    listed = {"inputs": event_v2.InputDataset, "outputs": event_v2.OutputDataset}
    for key, value in members.items():
        if key in single:
            members[key] = entity(single[key], value)
        elif key in listed:
            members[key] = [entity(listed[key], own) for own in value]
        elif key == "eventType":
            members[key] = event_v2.RunState(value)
    kind = str(url.rsplit("/", 1)[1])
    assert getattr(event_v2, kind)(**members).schemaURL == url, url
    return kind


def main() -> None:
    if sys.argv[1] == "sqlglot":
        given = json.load(sys.stdin)
        print(json.dumps([sources(sql, given["schema"]) for sql in given["queries"]]))
    elif sys.argv[1] == "openlineage":
        print(json.dumps([event(json.loads(line)) for line in sys.stdin]))
    else:
        graph = ElementTree.parse(sys.stdin.buffer)
        ids = {node.get("id") for node in graph.iterfind(".//{*}node")}
        edges = [
            [edge.get("source"), edge.get("target"), *(data.text for data in edge)]
            for edge in graph.iterfind(".//{*}edge")
        ]
        assert all(edge[0] in ids and edge[1] in ids for edge in edges)
        print(json.dumps(edges))


if __name__ == "__main__":
    main()
