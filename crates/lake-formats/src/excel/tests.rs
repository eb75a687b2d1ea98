use rust_xlsxwriter::{Format, Workbook, Worksheet};

use crate::ReadOptions;
use crate::testing::read;

fn sheet(name: &str, top: u32, rows: &[&[&str]]) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet
        .set_name(name)
        .unwrap()
        .write_row_matrix(top, 1, rows.iter().map(|row| row.to_vec()))
        .unwrap();
    sheet
}

fn open(sheets: impl IntoIterator<Item = Worksheet>) -> lake_spec::Result<(String, Vec<String>)> {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    let (source, lines) =
        read("t.xlsx", &workbook.save_to_buffer().unwrap(), &ReadOptions::default())?;
    Ok((source.notes.join("\n"), lines))
}

#[test]
fn a_table_is_found_below_a_title_and_cells_are_read_as_they_show() {
    let mut data = sheet("Data", 3, &[&["site", "day", "at", "dose"]]);
    data.write(0, 0, "Doses by site").unwrap();
    for (column, number, code) in
        [(1, 7.0, r#""S"00\-0"#), (2, 45_366.0, "d/m/yy"), (3, 0.75, "h:mm"), (4, 0.1, "0.00")]
    {
        data.write_with_format(4, column, number, &Format::new().set_num_format(code)).unwrap();
    }
    let (notes, lines) = open([sheet("Cover", 0, &[&["Study 1"]]), data]).unwrap();
    assert_eq!(
        lines,
        ["site VARCHAR|day DATE|at TIME|dose DOUBLE", "S00-7|2024-03-15|18:00:00|0.1"]
    );
    assert!(notes.contains("left out Cover") && notes.contains("starts on row 4"), "{notes}");
}

#[test]
fn strings_are_numbers_and_dates_unless_their_format_is_text() {
    let mut data =
        sheet("Data", 0, &[&["dose", "day", "id", "site"], &["1.5", "15/03/2024", "007"]]);
    data.write_with_format(1, 4, "701", &Format::new().set_num_format("@")).unwrap();
    let (notes, lines) = open([data]).unwrap();
    assert_eq!(lines, ["dose DOUBLE|day DATE|id VARCHAR|site VARCHAR", "1.5|2024-03-15|007|701"]);
    assert!(notes.contains("--types dose=VARCHAR"), "{notes}");
}

#[test]
fn of_two_tables_neither_is_chosen() {
    let tables = ["dm", "ae"].map(|name| sheet(name, 0, &[&["a", "b"], &["x", "y"]]));
    assert!(open(tables).unwrap_err().to_string().contains("it has the sheets dm, ae"));
}
