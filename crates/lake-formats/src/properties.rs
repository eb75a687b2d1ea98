//! Seeded random tables come back as they went out, and no damage to a file makes a reader panic or hang.
//!
//! `LAKE_FILE_SEEDS` sets how many seeds each test tries.

use fastrand::Rng;
use lake_spec::{Column, ColumnType, Comment, Value};

use crate::source::PANICKED;
use crate::testing::{SAS7BDAT, values, write};
use crate::{Format, Heading, ReadOptions, Request, WriteOptions};

/// What readers are likely to take for something else.
const PIECES: [&str; 24] = [
    ",",
    ";",
    "\t",
    "|",
    "\"",
    "'",
    "\\",
    "\n",
    "\r\n",
    " ",
    "NA",
    ".",
    "007",
    "1,5",
    "=1+1",
    "é",
    "語",
    "😀",
    "{",
    "]",
    "null",
    "#",
    "2024-01-02",
    "_x000D_",
];

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("LAKE_FILE_SEEDS").map_or(60, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// It ends in a letter, since SAS drops blanks at the end.
fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).chain(["x"]).collect()
}

fn value(rng: &mut Rng, of: &ColumnType) -> Value {
    match of {
        ColumnType::Int64 => Value::Integer((rng.i64(..) >> rng.u32(14..64)).into()),
        ColumnType::Float64 => Value::Float((rng.f64() - 0.5) * 10_f64.powi(rng.i32(-60..60))),
        ColumnType::Date => Value::Date(rng.i32(-25_000..100_000)),
        ColumnType::Time => Value::Time(rng.i64(0..86_400_000) * 1000),
        ColumnType::Timestamp(_) => Value::Timestamp(rng.i64(-2e12 as i64..4e12 as i64) * 1000),
        _ => Value::Text(text(rng)),
    }
}

/// Its first column is never NULL, so that no row is empty.
fn table(rng: &mut Rng) -> (Heading, Vec<Vec<Value>>) {
    use ColumnType as T;
    let types = [T::Int64, T::Float64, T::Date, T::Time, T::TIMESTAMP, T::Varchar, T::Varchar];
    let column = |place| Column {
        comment: Comment::Own(Some(text(rng))),
        ..Column::new(
            format!("C{place}"),
            if place == 0 { T::Int64 } else { types[rng.usize(..types.len())].clone() },
        )
    };
    let columns: Vec<_> = (0..5).map(column).collect();
    let columns = columns[..rng.usize(1..=5)].to_vec();
    let row = |rng: &mut Rng| {
        let cell = |(place, column): (usize, &Column)| match place > 0 && rng.u8(..5) == 0 {
            true => Value::Null,
            false => value(rng, &column.column_type),
        };
        columns.iter().enumerate().map(cell).collect()
    };
    let rows = (0..rng.usize(1..12)).map(|_| row(rng)).collect();
    (Heading { name: Some("T".into()), label: Some("Table".into()), columns }, rows)
}

/// Each name with its options, and whether the file holds labels.
fn forms() -> Vec<(&'static str, WriteOptions, bool)> {
    let plain = WriteOptions::default;
    vec![
        ("t.csv", plain(), false),
        ("t.csv", WriteOptions { separator: Some(';'), ..plain() }, false),
        ("t.tsv.gz", plain(), false),
        ("t.json", plain(), false),
        ("t.jsonl.zst", plain(), false),
        ("t.jsonl", plain(), false),
        ("t.json", WriteOptions { format: Some(Format::DatasetJson), ..plain() }, true),
        ("t.dsjc", plain(), true),
        ("t.xpt", plain(), true),
        ("t.xpt", WriteOptions { xpt_version: Some(8), ..plain() }, true),
        ("t.xlsx", plain(), true),
        ("t.parquet", plain(), true),
        ("t.arrow", plain(), true),
    ]
}

#[test]
fn tables_come_back_as_they_went_out() {
    for (seed, mut rng) in seeds() {
        let (heading, rows) = table(&mut rng);
        for (name, options, has_labels) in forms() {
            let (bytes, _) = write(name, &heading, &rows, &options).unwrap();
            let context = format!("seed {seed}, {name}, {options:?}");
            let read = ReadOptions { blank_as_null: true, ..ReadOptions::default() };
            // A column of NULLs, or of integers in SAS, does not say its type.
            let request = Request { forced: &heading.columns, ..Request::new(&read) };
            let (source, found) = values(name, &bytes, &request).expect(&context);
            assert_eq!(found, rows, "{context}");
            for (own, given) in source.columns.iter().zip(&heading.columns) {
                assert_eq!(own.name, given.name, "{context}");
                assert_eq!(
                    own.comment.text(),
                    given.comment.text().filter(|_| has_labels),
                    "{context}"
                );
            }
            let (inferred, found) = values(name, &bytes, &Request::new(&read)).expect(&context);
            for (place, (own, given)) in inferred.columns.iter().zip(&heading.columns).enumerate() {
                let texts = |rows: &[Vec<Value>], of| {
                    rows.iter()
                        .map(|row| {
                            row[place]
                                .to_text(of)
                                .map(|text| text.trim_end_matches(".0").to_owned())
                        })
                        .collect::<Vec<_>>()
                };
                assert_eq!(texts(&found, own), texts(&rows, given), "{context}, inferred");
            }
        }
    }
}

fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(1..9));
        match rng.u8(..6) {
            0 => drop(bytes.drain(start..end)),
            1 => bytes.truncate(start),
            2 => drop(bytes.splice(start..start, PIECES[rng.usize(..PIECES.len())].bytes())),
            3 => bytes[start..end].fill([0, 0xFF, b'9', b' '][rng.usize(..4)]),
            _ => rng.fill(&mut bytes[start..end.min(start + 1)]),
        }
    }
    bytes
}

#[test]
fn a_damaged_file_gives_rows_or_an_error() {
    let (options, mut outcomes) = (ReadOptions::default(), [0; 2]);
    for (seed, mut rng) in seeds() {
        let (heading, rows) = table(&mut rng);
        let written = forms()
            .into_iter()
            .map(|(name, options, _)| (name, write(name, &heading, &rows, &options).unwrap().0));
        for (name, bytes) in written.chain(SAS7BDAT.map(|bytes| ("t.sas7bdat", bytes.to_vec()))) {
            for _ in 0..8 {
                let outcome = values(name, &mutate(&mut rng, &bytes), &Request::new(&options));
                // The panic of another crate's decoder becomes an error. Ours must have none.
                let is_ours = !["t.parquet", "t.arrow", "t.sas7bdat"].contains(&name);
                let has_panicked =
                    outcome.as_ref().is_err_and(|error| error.to_string().contains(PANICKED));
                assert!(!(is_ours && has_panicked), "seed {seed}, {name}");
                outcomes[usize::from(outcome.is_ok())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count > 0), "{outcomes:?}");
}

#[test]
fn a_file_that_knows_its_end_is_not_read_in_part() {
    let options = ReadOptions::default();
    for (seed, mut rng) in seeds() {
        let (heading, rows) = table(&mut rng);
        // Lines and version 5 of SAS transport can be cut between two rows.
        let knows = |form: &(&str, WriteOptions, _)| {
            !["t.csv", "t.jsonl", "t.xpt"].contains(&form.0) || form.1.xpt_version.is_some()
        };
        let written = forms().into_iter().filter(knows).map(|(name, options, _)| {
            (name, write(name, &heading, &rows, &options).unwrap().0, rows.len())
        });
        for (name, bytes, count) in
            written.chain(SAS7BDAT.map(|bytes| ("t.sas7bdat", bytes.to_vec(), 100)))
        {
            let cut = &bytes[..rng.usize(4..bytes.len())];
            let found =
                values(name, cut, &Request::new(&options)).map_or(count, |found| found.1.len());
            assert_eq!(found, count, "seed {seed}, {name}, {} bytes", cut.len());
        }
    }
}

#[test]
fn strings_in_json_are_read_as_serde_json_reads_them() {
    let (options, mut compared) = (ReadOptions::default(), 0);
    for (seed, mut rng) in seeds() {
        let escapes = [r"\n", r"\u00e9", r"\ud83d\ude00", r"\\", r#"\""#, r"\/", r"\b", "é", "x"];
        let string: String = (0..8).map(|_| escapes[rng.usize(..escapes.len())]).collect();
        for _ in 0..10 {
            let document =
                [br#"[{"a":"x"#, &mutate(&mut rng, string.as_bytes())[..], br#""}]"#].concat();
            let Ok(theirs) = serde_json::from_slice::<serde_json::Value>(&document) else {
                continue;
            };
            let (_, rows) = values("t.json", &document, &Request::new(&options)).unwrap();
            assert_eq!(
                rows,
                [[Value::Text(theirs[0]["a"].as_str().unwrap().into())]],
                "seed {seed}"
            );
            compared += 1;
        }
    }
    assert!(compared > 0);
}
