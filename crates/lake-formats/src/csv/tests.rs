use crate::ReadOptions;
use crate::testing::read;

fn lines(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read("t.csv", bytes.as_ref(), &ReadOptions::default()).unwrap().1
}

fn error(bytes: impl AsRef<[u8]>) -> String {
    read("t.csv", bytes.as_ref(), &ReadOptions::default()).unwrap_err().to_string()
}

#[test]
fn ordinary_ways_to_save_a_table_give_the_same_table() {
    let expected = ["id BIGINT|name VARCHAR|dose DOUBLE", "1|Zoë|1.5", "2|NULL|NULL"];
    let clean = "id,name,dose\n1,Zoë,1.5\n2,,\n";
    let utf16: Vec<u8> =
        format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        clean.as_bytes(),
        &utf16,
        b"id,name,dose\n1,Zo\xEB,1.5\n2,,\n",
        format!("\u{FEFF}{clean}").as_bytes(),
        clean.replace('\n', "\r\n").as_bytes(),
        clean.replace('\n', "\r").as_bytes(),
        clean.replace('\n', ",\n").as_bytes(),
        clean.replace('\n', "\n\n").as_bytes(),
        clean.replace(',', "\t").as_bytes(),
        clean.trim_end().as_bytes(),
        clean.replace(',', ", ").as_bytes(),
        format!("Doses\n\n{clean}").as_bytes(),
        format!("Doses,,\n,,\n{clean}").as_bytes(),
        "id;name;dose\n1;Zoë;1,5\n2;;NA\n".as_bytes(),
        "sep=|\nid|name|dose\n1|Zoë|1.5\n2||.\n".as_bytes(),
        "\"id\", \"name\", \"dose\"\n\"1\", \"Zoë\", \"1.5\"\n\"2\",,\"\"\n".as_bytes(),
    ] {
        assert_eq!(lines(file), expected, "{}", file.escape_ascii());
    }
}

#[test]
fn what_a_number_would_change_stays_text() {
    for value in
        ["007", "12345678901234567890", "+4412345", "1,234", "0.12345678901234567891", "01/02/2024"]
    {
        assert_eq!(
            lines(format!("a;b\n{value};1\n")),
            ["a VARCHAR|b BIGINT", &format!("{value}|1")]
        );
    }
    assert_eq!(lines("country\nNA\nDE\n"), ["country VARCHAR", "NA", "DE"]);
    assert_eq!(lines("a\n9007199254740993\n0.5\n")[0], "a VARCHAR");
    assert_eq!(lines("a\n2024-01-02\n2024-01-02T10:00\n")[0], "a VARCHAR");
}

#[test]
fn dates_and_times_are_recognised() {
    let file =
        "d,t,ts,tz,b\n2024-01-02,10:00:00,2024-01-02T10:00:00.5,2024-01-02 10:00:00+02,TRUE\n";
    assert_eq!(
        lines(file),
        [
            "d DATE|t TIME|ts TIMESTAMP|tz TIMESTAMP WITH TIME ZONE|b BOOLEAN",
            "2024-01-02|10:00:00|2024-01-02 10:00:00.5|2024-01-02 08:00:00+00|true",
        ]
    );
}

#[test]
fn blanks_around_a_truth_value_do_not_count() {
    assert_eq!(lines("a,b\n1, true\n2,false \n"), ["a BIGINT|b BOOLEAN", "1|true", "2|false"]);
}

#[test]
fn a_late_row_widens_the_column() {
    let found = lines(format!("a,b\n{}1.5,x\n", "1,2\n".repeat(20_000)));
    assert_eq!((found[0].as_str(), found.len()), ("a DOUBLE|b VARCHAR", 20_002));
}

#[test]
fn quotes_tell_the_empty_string_from_null() {
    assert_eq!(lines("a\n\"\"\n\n\"x\"\"\r\ny\"\n"), ["a VARCHAR", "", "NULL", "x\"\r\ny"]);
}

#[test]
fn empty_and_repeated_names_are_made_distinct() {
    assert_eq!(
        lines(",a,A,a_1\nw,x,y,z\n")[0],
        "column0 VARCHAR|a VARCHAR|A_2 VARCHAR|a_1 VARCHAR"
    );
}

#[test]
fn a_broken_file_is_refused_by_its_line() {
    assert!(error("a,b\n1,2\n3").contains("line 3 has 1 field, where the table has 2"));
    assert!(error("a,b\n1,2\n1,2\n3,4,5\n").contains("line 4 has 3 fields"));
    assert!(error("a,b\n1,\"x\n").contains("a quote on line 2 is never closed"));
    assert!(
        error(b"a,b\n1,\xC3\xA9\n2,\xC3").contains("some of its text is UTF-8 and some is not")
    );
    assert!(error("").contains("empty"));
}

#[test]
fn a_first_row_of_values_is_not_silently_taken_for_the_header() {
    assert!(error("1,ann\n2,bob\n").contains("--header"));
    let options = ReadOptions { header: Some(false), ..ReadOptions::default() };
    let (_, lines) = read("t.csv", b"1,ann\n2,bob\n", &options).unwrap();
    assert_eq!(lines, ["column0 BIGINT|column1 VARCHAR", "1|ann", "2|bob"]);
}

#[test]
fn a_point_that_may_stand_between_thousands_is_not_guessed() {
    let (source, found) =
        read("t.csv", b"n;kg\n63;71,5\n1.200;66\n", &ReadOptions::default()).unwrap();
    assert_eq!(found, ["n VARCHAR|kg DOUBLE", "63|71.5", "1.200|66.0"]);
    assert!(source.notes[0].ends_with("column n is text, because of '1.200' on line 3"));
    assert_eq!(lines("n;kg\n1.200;71.5\n")[1], "1.2|71.5");
    assert_eq!(lines("n,kg\n1.200,71\n")[1], "1.2|71");
}

#[test]
fn the_value_that_makes_text_of_numbers_is_named() {
    let (source, _) = read("t.csv", b"a,b\n1,x\n<5,y\n3,z\n", &ReadOptions::default()).unwrap();
    assert_eq!(source.notes.len(), 1);
    assert!(source.notes[0].ends_with("column a is text, because of '<5' on line 3"));
}
