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
    assert!(source.notes[0].contains("column n is text, because on line 3 the point in 1.200"));
    assert_eq!(lines("n;kg\n1.200;71.5\n")[1], "1.2|71.5");
    assert_eq!(lines("n,kg\n1.200,71\n")[1], "1.2|71");
}

#[test]
fn the_value_that_makes_text_of_numbers_is_named() {
    let (source, _) = read("t.csv", b"a,b\n1,x\n<5,y\n3,z\n", &ReadOptions::default()).unwrap();
    assert_eq!(source.notes.len(), 1);
    assert!(source.notes[0].ends_with("column a is text, because of '<5' on line 3"));
}

fn with(bytes: &str, change: impl FnOnce(&mut ReadOptions)) -> (String, Vec<String>) {
    let mut options = ReadOptions::default();
    change(&mut options);
    let (source, lines) = read("t.csv", bytes.as_bytes(), &options).unwrap();
    (source.notes.join("\n"), lines)
}

#[test]
fn day_and_month_are_proved_or_named_but_never_guessed() {
    for (first, second) in [
        ("31/01/2024", "01/02/2024"),
        ("1/31/2024", "2/1/2024"),
        ("31.01.2024", "01.02.2024"),
        ("2024/01/31", "2024/02/01"),
        ("31JAN2024", "01FEB2024"),
        ("31 Jan 2024", "1 February 2024"),
        ("31-Jan-2024", "01-Feb-2024"),
    ] {
        assert_eq!(
            lines(format!("d\n{first}\n{second}\n")),
            ["d DATE", "2024-01-31", "2024-02-01"]
        );
    }
    let (notes, found) = with("d\n01/02/2024\n", |_| {});
    assert_eq!(found, ["d VARCHAR", "01/02/2024"]);
    assert!(notes.contains("--date-format %d/%m/%Y or %m/%d/%Y"), "{notes}");
    let (_, found) = with("d\n01/02/2024\n", |own| own.date_format = Some("%m/%d/%Y".into()));
    assert_eq!(found, ["d DATE", "2024-01-02"]);
    assert_eq!(lines("d\n31/01/2024\n01/31/2024\n")[0], "d VARCHAR");
}

#[test]
fn what_is_left_out_or_may_be_no_data_is_said() {
    let (notes, found) = with("Title\n\na,b\n1,2\n,\na,b\n3,4\nTotal,6\n", |_| {});
    assert_eq!(found, ["a VARCHAR|b BIGINT", "1|2", "3|4", "Total|6"]);
    for part in ["starts on line 3", "1 empty row", "1 repetition", "line 8, with 'Total'"] {
        assert!(notes.contains(part), "{part}: {notes}");
    }
    let (_, found) = with("a,b\n1,2\n,\nTotal,2\n", |own| {
        (own.skip_footer, own.keep_empty_rows) = (Some(1), true)
    });
    assert_eq!(found, ["a BIGINT|b BIGINT", "1|2", "NULL|NULL"]);
}

#[test]
fn the_overrides_settle_what_the_file_does_not() {
    assert_eq!(with("n;m\n1.200;1\n", |own| own.decimal = Some(',')).1[1], "1200|1");
    assert_eq!(with("n\n-99\n1\n", |own| own.nulls = vec!["-99".into()]).1[1], "NULL");
    assert_eq!(with("a,b\n1\n", |own| own.pad_rows = true).1[1], "1|NULL");
    assert_eq!(with("a,b\n x ,1\n", |own| own.trim = true).1[1], "x|1");
    assert_eq!(with("a,b\n\"x,1\n", |own| own.quote = Some(String::new())).1[1], "\"x|1");
    assert_eq!(with("a,b\n\"\",1\n", |own| own.blank_as_null = true).1[1], "NULL|1");
    assert_eq!(lines("a,b\n\"x \\\"y\\\" z\",1\n")[1], "x \"y\" z|1");
}

#[test]
fn a_file_past_a_limit_is_refused() {
    assert!(error(format!("{}a\n", "a,".repeat(40_000))).contains("32767"));
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut packed, "a\n".repeat(1000).as_bytes()).unwrap();
    let options = ReadOptions { max_unpacked: Some(1999), ..ReadOptions::default() };
    let error = read("t.csv.gz", &packed.finish().unwrap(), &options).unwrap_err();
    assert!(error.hint.unwrap().contains("--max-unpacked"));
}

#[test]
fn commas_in_names_and_numbers_are_no_separators() {
    assert_eq!(lines("ID;kg, net\n1;70,5\n"), ["ID BIGINT|kg, net DOUBLE", "1|70.5"]);
    assert_eq!(lines("Name, first\tage\nDoe, J\t30\n")[1], "Doe, J|30");
    assert_eq!(lines("dose\n1,5\n2\n3,25\n"), ["dose DOUBLE", "1.5", "2.0", "3.25"]);
}

#[test]
fn a_date_format_loses_no_part_of_a_time() {
    for (format, text, expected) in [
        ("%d/%m/%Y %H:%M %z", "01/02/2024 10:00 +0200", "2024-02-01 08:00:00+00"),
        ("%d/%m/%Y %I %p", "01/02/2024 10 PM", "2024-02-01 22:00:00"),
        ("%d/%m/%Y", "01/02/2024 10:30", "2024-02-01 10:30:00"),
        ("%d-%b-%y", "01-JAN-24", "2024-01-01"),
    ] {
        assert_eq!(
            with(&format!("t,n\n{text},1\n"), |own| own.date_format = Some(format.into())).1[1],
            format!("{expected}|1")
        );
    }
    for format in ["%d/%m/%Y %I:%M", "%Q", "dd/mm/yyyy"] {
        let options = ReadOptions { date_format: Some(format.into()), ..ReadOptions::default() };
        assert!(read("t.csv", b"a\nx\n", &options).unwrap_err().message.contains(format));
    }
}

#[test]
fn identifiers_that_look_like_dates_or_powers_stay_text() {
    for value in ["1001-1-2", "01-13-1001", "12E10"] {
        assert_eq!(lines(format!("id\n{value}\n")), ["id VARCHAR", value]);
    }
    assert_eq!(lines("n\n1E5\n2\n")[1], "100000.0");
}

#[test]
fn titles_are_told_from_headers_and_rows() {
    for (file, header, rows) in [
        ("Listing\nname,city\nAnn,Paris\n", "name VARCHAR|city VARCHAR", 1),
        ("Adverse events,\nid,term\nS1,Rash\n", "id VARCHAR|term VARCHAR", 1),
        ("Study X,2024\nid,name,n\n1,Ann,2\n", "id BIGINT|name VARCHAR|n BIGINT", 1),
        ("# by X, v1\nid,name\n1,Ann\n", "id BIGINT|name VARCHAR", 1),
        ("id,a\n\nS1,x,\nS2,y,\nS3,z,\n", "id VARCHAR|a VARCHAR", 3),
        ("\"a\" \"b\"\n\"1\" 1 2\n\"2\" 3 4\n", "column0 BIGINT|a BIGINT|b BIGINT", 2),
        ("id\tt\n1\t\"Big\" Joe\n", "id BIGINT|t VARCHAR", 1),
        ("a,b\n1,2\x1a", "a BIGINT|b BIGINT", 1),
    ] {
        let found = lines(file);
        assert_eq!((&*found[0], found.len() - 1), (header, rows), "{file}");
    }
    for headless in ["S1,<5,2024-01-01\nS2,3,2024-01-02\n", "001,Ann\n002,Bob\n", "S1,NA\nS2,3\n"] {
        assert!(error(headless).contains("--header"), "{headless}");
    }
    assert!(error("Full name\nDoe, Jane\nRoe, Ann\n").contains("line 2 has 2 fields"));
    for short in ["id,name,age\nS1,Ann,3\n\nS2,Bob\nS3,Cy\nS4,Di\n", "id,a,b\n\nS1,x,1\n\nS2"] {
        assert!(error(short).contains("where the table has 3"), "{short}");
    }
    assert_eq!(with("A,B\nA,B\nB,A\n", |own| own.header = Some(true)).1.len(), 3);
}
