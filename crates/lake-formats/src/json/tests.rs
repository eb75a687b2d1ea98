use crate::ReadOptions;
use crate::testing::read;

fn lines(name: &str, text: &str) -> Vec<String> {
    read(name, text.as_bytes(), &ReadOptions::default()).unwrap().1
}

fn error(text: &str) -> String {
    read("t.json", text.as_bytes(), &ReadOptions::default()).unwrap_err().to_string()
}

#[test]
fn ordinary_ways_to_save_a_table_give_the_same_table() {
    for text in [
        r#"[{"id":1,"name":"Zoë"},{"id":2,"name":null}]"#,
        "\u{FEFF}[\r\n {\"id\": 1, \"name\": \"Zo\\u00eb\"},\r\n {\"id\": 2},\r\n]",
        "{\"id\":1,\"name\":\"Zoë\"}\n\n{\"name\":null,\"id\":2}",
        r#"{"count":2,"data":[{"id":1,"name":"Zoë"},{"id":2}]}"#,
        r#"{"columns":["id","name"],"data":[[1,"Zoë"],[2,null]]}"#,
        r#"{"id":{"0":1,"1":2},"name":{"0":"Zoë","1":null}}"#,
        r#"{"id":[1,2],"name":["Zoë",null]}"#,
        r#"[["id","name"],[1,"Zoë"],[2,null]]"#,
    ] {
        assert_eq!(lines("t.json", text), ["id BIGINT|name VARCHAR", "1|Zoë", "2|NULL"], "{text}");
    }
}

#[test]
fn no_value_is_rounded_and_strings_stay_text() {
    assert_eq!(
        lines(
            "t.jsonl",
            r#"{"a":12345678901234567890123,"b":"7","c":"2024-01-02","d":[{"x":1.5}]}"#
        ),
        [
            "a VARCHAR|b VARCHAR|c DATE|d STRUCT(x DOUBLE)[]",
            "12345678901234567890123|7|2024-01-02|[{'x': 1.5}]"
        ]
    );
}

#[test]
fn what_cannot_be_read_one_way_is_refused() {
    assert!(error(r#"[{"a":1,"a":2}]"#).contains("the key 'a' twice"));
    assert!(error(r#"{"dm":[{"a":1}],"ae":[{"a":2}]}"#).contains("several keys: dm, ae"));
    assert!(error("[{\"a\":1},\n{\"a\":").contains("ends on line 2"));
    assert!(error(&format!("[{{\"a\":{}", "[".repeat(100_000))).contains("64"));
}

const DATASET: &str = r#"{"datasetJSONVersion":"1.1.0","records":2,"name":"DM","label":"Demographics","columns":[
    {"itemOID":"IT.ID","name":"ID","label":"Subject","dataType":"string","length":4,"keySequence":1},
    {"itemOID":"IT.DT","name":"DT","label":"Day","dataType":"date","targetDataType":"integer","displayFormat":"DATE9."},
    {"itemOID":"IT.DTC","name":"DTC","label":"Partial day","dataType":"date"}],
    "rows":[["007","2024-01-02","2024-01"],["",null,null]]}"#;

#[test]
fn dataset_json_has_its_declared_types_and_labels() {
    let (source, lines) = read("t.json", DATASET.as_bytes(), &ReadOptions::default()).unwrap();
    assert_eq!(lines, ["ID VARCHAR|DT DATE|DTC VARCHAR", "007|2024-01-02|2024-01", "|NULL|NULL"]);
    assert_eq!(source.label.as_deref(), Some("Demographics"));
    assert_eq!(source.columns[0].comment.text(), Some("Subject"));
    assert!(error(&DATASET.replace(r#""records":2"#, r#""records":3"#)).contains("3"));
}

#[test]
fn keys_that_identify_rows_are_kept() {
    for text in [
        r#"{"101":{"a":1},"205":{"a":2}}"#,
        r#"{"a":{"101":1,"205":2}}"#,
        r#"{"columns":["a"],"index":["101","205"],"data":[[1],[2]]}"#,
    ] {
        assert_eq!(lines("t.json", text), ["_key VARCHAR|a BIGINT", "101|1", "205|2"], "{text}");
    }
    assert_eq!(lines("t.json", r#"{"columns":["a"],"index":[0],"data":[[1]]}"#), ["a BIGINT", "1"]);
}
