use lake_spec::Result;

use crate::{ReadOptions, Source};

/// A name, a label, a format, and the length of text or 0 for a number.
type Var<'a> = (&'a str, &'a [u8], &'a str, usize);

const ONE: [u8; 8] = [0x41, 0x10, 0, 0, 0, 0, 0, 0];

fn padded(bytes: &[u8], length: usize) -> Vec<u8> {
    bytes.iter().copied().chain(std::iter::repeat(b' ')).take(length).collect()
}

fn records(bytes: &[u8]) -> Vec<u8> {
    padded(bytes, bytes.len().next_multiple_of(80))
}

fn header(kind: &str, rest: &str) -> Vec<u8> {
    format!("HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{rest:32}").into_bytes()
}

fn member(v8: bool, name: &str, variables: &[Var], rows: &[u8]) -> Vec<u8> {
    let kind = |old, new| if v8 { new } else { old };
    let short = |number: usize| (number as u16).to_be_bytes();
    let (mut entries, mut long_labels, mut long_count) = (Vec::new(), Vec::new(), 0);
    for (index, (name, label, format, length)) in variables.iter().enumerate() {
        let (code, length) = if *length == 0 { (1, 8) } else { (2, *length) };
        entries.extend([code, 0, length, index + 1].map(short).concat());
        entries.extend(
            [padded(name.as_bytes(), 8), padded(label, 40), padded(format.as_bytes(), 8)].concat(),
        );
        entries.extend([vec![0; 24], padded(name.as_bytes(), 32), vec![0; 20]].concat());
        if label.len() > 40 {
            long_count += 1;
            long_labels.extend([index + 1, name.len(), label.len()].map(short).concat());
            long_labels.extend([name.as_bytes(), label].concat());
        }
    }
    let mut parts = vec![
        header(kind("MEMBER", "MEMBV8"), "000000000000000001600000000140"),
        header(kind("DSCRPTR", "DSCPTV8"), ""),
        records(format!("SAS     {name}").as_bytes()),
        records(format!("{:32}Dataset label", "").as_bytes()),
        header(kind("NAMESTR", "NAMSTV8"), &format!("{:010}", variables.len())),
        records(&entries),
    ];
    if long_count > 0 {
        parts.extend([header("LABELV8", &long_count.to_string()), records(&long_labels)]);
    }
    parts.extend([header(kind("OBS", "OBSV8"), ""), records(rows)]);
    parts.concat()
}

fn library(members: &[Vec<u8>]) -> Vec<u8> {
    [header("LIBRARY", ""), vec![b' '; 160], members.concat()].concat()
}

fn file(variables: &[Var], rows: &[u8]) -> Vec<u8> {
    library(&[member(false, "T", variables, rows)])
}

fn read(bytes: &[u8]) -> Result<(Source, Vec<String>)> {
    crate::testing::read("t.xpt", bytes, &ReadOptions::default())
}

#[test]
fn zero_is_exact_and_missing_codes_are_null() {
    let code = |first| [first, 0, 0, 0, 0, 0, 0, 0];
    let minus_118_625 = [0xC2, 0x76, 0xA0, 0, 0, 0, 0, 0];
    let rows = [code(0), code(b'.'), code(b'A'), code(b'Z'), code(b'_'), ONE, minus_118_625];
    let (source, lines) = read(&file(&[("X", b"", "", 0)], &rows.concat())).unwrap();
    assert_eq!(lines, ["X DOUBLE", "0.0", "NULL", "NULL", "NULL", "NULL", "1.0", "-118.625"]);
    assert!(source.notes[0].ends_with("were read as NULL, 3 in all"));
}

#[test]
fn only_blanks_inside_the_last_record_can_be_padding() {
    let (source, lines) = read(&file(&[("X", b"", "", 40)], &padded(b"a", 200))).unwrap();
    assert_eq!(lines, ["X VARCHAR", "a", "", "", "", ""]);
    assert!(source.notes[0].contains("read 5 rows, of at most 6"));

    let row = [&ONE[..], &padded(b"a", 16)].concat();
    let (source, lines) =
        read(&file(&[("N", b"", "", 0), ("S", b"", "", 16)], &row.repeat(3))).unwrap();
    assert_eq!(lines[1..], ["1.0|a"; 3]);
    assert!(source.notes.is_empty());
}

#[test]
fn several_datasets_are_listed_and_one_can_be_chosen() {
    let dataset = |name, rows| member(false, name, &[("X", b"", "", 0)], &ONE.repeat(rows));
    let bytes = library(&[dataset("DM", 2), dataset("AE", 3)]);
    assert!(read(&bytes).unwrap_err().message.contains("holds the datasets DM, AE"));
    for (name, rows) in [("dm", 2), ("AE", 3)] {
        let options = ReadOptions { member: Some(name.into()), ..ReadOptions::default() };
        assert_eq!(crate::testing::read("t.xpt", &bytes, &options).unwrap().1.len(), 1 + rows);
    }
}

#[test]
fn cport_is_named() {
    let error = read(&b"**COMPRESSED** ".repeat(10)).unwrap_err().to_string();
    assert!(error.contains("CPORT") && error.contains("XPORT"));
}

#[test]
fn text_that_is_not_utf8_is_windows_1252_unless_named() {
    let bytes = file(&[("X", b"\xB5g \x92", "", 80)], b"\xB5g \x92");
    let (source, lines) = read(&bytes).unwrap();
    assert_eq!((lines[1].as_str(), source.columns[0].comment.text()), ("µg ’", Some("µg ’")));

    let named = |name: &str| {
        let options = ReadOptions { encoding: Some(name.into()), ..ReadOptions::default() };
        crate::testing::read("t.xpt", &bytes, &options)
    };
    assert_eq!(named("iso-8859-5").unwrap().1[1], "Еg \u{92}");
    assert!(named("utf-8").unwrap_err().message.contains("not valid UTF-8"));
}

#[test]
fn version_8_has_long_names_and_labels() {
    let label = "x".repeat(60);
    let variables: [Var; 2] =
        [("visit_date_first", b"First", "", 0), ("visit_date_last", label.as_bytes(), "", 0)];
    let (source, lines) =
        read(&library(&[member(true, "VISITS", &variables, &ONE.repeat(2))])).unwrap();
    assert_eq!(lines, ["visit_date_first DOUBLE|visit_date_last DOUBLE", "1.0|1.0"]);
    let labels: Vec<_> = source.columns.iter().map(|column| column.comment.text()).collect();
    assert_eq!(labels, [Some("First"), Some(label.as_str())]);
    assert_eq!(source.label.as_deref(), Some("Dataset label"));
}

#[test]
fn formats_make_dates_of_numbers_only() {
    let n_23375 = [0x44, 0x5B, 0x4F, 0, 0, 0, 0, 0];
    let (minus_one, half) = ([0xC1, 0x10, 0, 0, 0, 0, 0, 0], [0x40, 0x80, 0, 0, 0, 0, 0, 0]);
    let variables: [Var; 5] = [
        ("A", b"", "DATE", 0),
        ("B", b"", "E8601DA", 0),
        ("C", b"", "DATETIME", 0),
        ("D", b"", "DATE", 8),
        ("E", b"", "DATE", 0),
    ];
    let (_, lines) =
        read(&file(&variables, &[n_23375, n_23375, minus_one, *b"text    ", half].concat()))
            .unwrap();
    assert_eq!(
        lines,
        [
            "A DATE|B DATE|C TIMESTAMP|D VARCHAR|E DOUBLE",
            "2023-12-31|2023-12-31|1959-12-31 23:59:59|text|0.5",
        ]
    );
}

#[test]
fn a_file_cut_anywhere_but_between_rows_is_refused() {
    let whole = file(&[("X", b"", "", 100)], &[b'x'; 300]);
    let no_rows = whole.len() - 320;
    for length in (1..whole.len()).filter(|length| *length != no_rows) {
        assert!(read(&whole[..length]).unwrap_err().message.contains("cut short"), "{length}");
    }
}

#[test]
fn values_lie_in_the_listed_order_whatever_places_are_stated() {
    let mut bytes = file(&[("ID", b"", "", 8), ("N", b"", "", 0)], &[*b"SUBJ0001", ONE].concat());
    // The last byte of the first variable's place, which SAS puts after the numbers.
    bytes[8 * 80 + 87] = 8;
    assert_eq!(read(&bytes).unwrap().1[1], "SUBJ0001|1.0");
}

#[test]
fn zeros_as_padding_make_no_rows() {
    let rows = [&ONE[..], b"a   ", &[0; 68]].concat();
    let (source, lines) = read(&file(&[("N", b"", "", 0), ("T", b"", "", 4)], &rows)).unwrap();
    assert_eq!(lines[1..], ["1.0|a"]);
    assert!(source.notes[0].contains("read 1 row, of at most 6"));
}
