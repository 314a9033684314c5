use super::*;
use crate::{files::SourceFile, message::MAX_BODY_BYTES};
use std::{fs, sync::Arc};

/// Each row's payload or what is wrong with it, or why the file is refused.
fn read_as(name: &str, settings: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let text = format!("sources:\n- {{folder: drop, object: Refund, {settings}}}");
    let sources = crate::sources::load(&[Arc::new(SourceFile::new("a.sources.yaml", text))]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    let rows = Rows::open(&sources.folders[0], &folder.path().join(name), "test").map_err(|why| why.to_string())?;
    let show = |row: io::Result<(Input, u64)>| match row.unwrap().0 {
        Input::Message { message, .. } => message.payload.as_str().to_owned(),
        Input::Rejected { rejection, .. } => rejection.detail,
        other => panic!("{other:?}"),
    };
    Ok(rows.map(show).collect())
}

fn read(settings: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_as("a.csv", settings, bytes).unwrap()
}

fn utf_16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_table_reads_alike_however_it_is_saved() {
    let expected = [r#"{"id":"007","name":"Zoë, A.","note":""}"#, r#"{"id":"8","name":"B","note":"x"}"#];
    let clean = "id,name,note\n007,\"Zoë, A.\",\n8,B,x\n";
    let semicolons = "id;name;note\n007;Zoë, A.;\n8;B;x\n";
    for (how, bytes) in [
        ("clean", clean.into()),
        ("no last line end", clean.trim_end().into()),
        ("BOM", format!("\u{feff}{clean}").into_bytes()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("CR", clean.replace('\n', "\r").into()),
        ("semicolons", semicolons.into()),
        ("Excel's hint", format!("sep=;\r\n{semicolons}").into()),
        ("UTF-16 with tabs", utf_16(&format!("\u{feff}{}", semicolons.replace(';', "\t")))),
        ("empty rows", clean.replace('\n', "\n\n,,\n  \n").into()),
        ("empty columns", clean.replace('\n', ",,\n").into()),
        ("a title", format!("Refunds\n\n{clean}").into()),
        ("a padded title", format!("Refunds, March;;\n;;\n{semicolons}").into()),
        ("a title with a comma", format!("Refunds, March\n\n{semicolons}").into()),
        ("spaces", "id ; name ; note\n007 ; Zoë, A. ; \n8 ; B ; x\n".into()),
        ("joined files", clean.replace("8,", "id,name,note\n8,").into()),
    ] {
        assert_eq!(read("", bytes), expected, "{how}");
    }
    assert_eq!(read("encoding: windows-1252", b"id,name,note\n007,\"Zo\xeb, A.\",\n8,B,x"), expected);
    assert_eq!(read("encoding: windows-1252", format!("\u{feff}{clean}")), expected);
    assert_eq!(read("encoding: utf-16le", utf_16(clean)), expected);
    assert_eq!(read("header: 2", format!("Exported,today,by me\n{clean}")), expected);
}

#[test]
fn a_file_without_rows_gives_none() {
    for text in ["", "\u{feff}", "\n\n", ",,\n", "id,name\n"] {
        assert_eq!(read("", text), [""; 0], "{text:?}");
    }
}

#[test]
fn what_is_ambiguous_names_the_setting() {
    for (bytes, expected) in [
        ("id;name,first\n1;Doe,Jo\n".into(), "a.csv:1: cells may be parted by ',' or by ';'; set `delimiter`"),
        ("7,Doe\n8,Roe\n".into(), "set `header`"),
        ("Exported,today,\nid,name,note\n1,a,b\n".into(), "set `header`"),
        ("Refunds\n\nid\nA\nB\n".into(), "set `header`"),
        ("amount\n1,5\n2,5\n".into(), "`delimiter`"),
        ("id,id\n1,2\n".into(), "two columns are named `id`"),
        (utf_16("id,name\n1,a\n"), "set `encoding`"),
    ] {
        let refusal = read_as("a.csv", "", bytes).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
    let refusal = read_as("a.csv", "columns: {amount: number}", "id,amout\n").unwrap_err();
    assert!(refusal.contains("lacks `amount`") && refusal.contains("`amout`"), "{refusal}");
}

#[test]
fn a_typed_cell_keeps_every_digit_or_names_the_setting() {
    for (kind, settings, cell, expected) in [
        ("number", "", "123456789012345678901234567890123456789.10", Ok("123456789012345678901234567890123456789.10")),
        ("number", "", " +007 ", Ok("7")),
        ("number", "", "-.5E+3", Ok("-0.5e3")),
        ("number", "", "", Ok("null")),
        ("number", "", "1,5", Err("`decimal`")),
        ("number", "", "1.234", Err("`decimal`")),
        ("number", "", "-", Err("number")),
        ("number", "decimal: '.'", "1,234.5", Ok("1234.5")),
        ("number", "decimal: '.'", "1,5", Err("`decimal`")),
        ("number", "decimal: ','", "1.234", Ok("1234")),
        ("number", "decimal: ','", "1 234,50", Ok("1234.50")),
        ("number", "decimal: ','", "12.50", Err("`decimal`")),
        ("boolean", "", "TRUE", Ok("true")),
        ("boolean", "", "maybe", Err("true, false")),
        ("date", "", "2024-02-01", Ok("\"2024-02-01\"")),
        ("date", "", "01/02/2024", Err("`date_format`")),
        ("date", "date_format: '%d/%m/%Y'", "1/2/2024", Ok("\"2024-02-01\"")),
        ("date", "date_format: '%d/%m/%Y'", "1/2/24", Err("`date_format`")),
    ] {
        let rows = read(&format!("columns: {{the_cell: {kind}}}, {settings}"), format!("id;The Cell\nA;{cell}\n"));
        match expected {
            Ok(value) => assert_eq!(rows, [format!(r#"{{"id":"A","the_cell":{value}}}"#)]),
            Err(hint) => assert!(rows[0].starts_with("a.csv:2: ") && rows[0].contains(hint), "{cell}: {rows:?}"),
        }
    }
}

#[test]
fn a_bad_row_is_named_by_its_line_and_spoils_no_other() {
    let rows =
        read("", b"id,note\r\n1,\"two\r\nlines\"\r\n\r\n2\r\n3,\xeb\r\n4,a,b\r\n5,5\" disk\r\n6,\"open\r\n7,x\r\n");
    let expected = [
        r#"{"id":"1","note":"two\r\nlines"}"#,
        "a.csv:5: the row has 1 cells, and the header has 2",
        "a.csv:6: the text is not UTF-8",
        "a.csv:7: the row has 3 cells",
        r#"{"id":"5","note":"5\" disk"}"#,
        "a.csv:9: a quoted cell is not closed",
    ];
    assert_eq!(rows.len(), expected.len(), "{rows:?}");
    rows.iter().zip(expected).for_each(|(row, expected)| assert!(row.starts_with(expected), "{row}"));
}

#[test]
fn json_lines_keep_their_text() {
    let long = format!("{{\"a\":\"{}\"}}", "x".repeat(MAX_BODY_BYTES));
    let text = format!("\u{feff}{{\"a\":1.10}}\r\n\r\n{{\"a\":\n[1]\n{long}\n{{\"a\":\"\\\"\"}}");
    let rows = read_as("A.JSONL", "", text).unwrap();
    assert_eq!((rows[0].as_str(), rows[4].as_str()), (r#"{"a":1.10}"#, r#"{"a":"\""}"#));
    assert!(rows[1].starts_with("A.JSONL:3: "), "{}", rows[1]);
    assert_eq!(rows[2..4], ["A.JSONL:4: not a JSON object", "A.JSONL:5: the row is larger than the limit of 8 MiB"]);
    assert_eq!(read_as("a.jsonl", "", utf_16("\u{feff}{\"é\":1}\r\n")).unwrap(), [r#"{"é":1}"#]);
}

#[test]
fn a_file_that_grows_while_it_is_read_gives_no_half_row() {
    use io::Write;
    let text = "sources:\n- folder: drop";
    let sources = crate::sources::load(&[Arc::new(SourceFile::new("a.sources.yaml", text))]).unwrap();
    let mut file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    write!(file, "id,note\n{}", format!("1,{}\n", "x".repeat(999)).repeat(1100)).unwrap();
    let rows = Rows::open(&sources.folders[0], file.path(), "test").unwrap();
    write!(file, "2,ha").unwrap();
    assert_eq!(rows.map_while(Result::ok).count(), 1100);
}

#[test]
fn what_a_csv_writer_writes_is_read_back() {
    const CHARACTERS: [char; 10] = ['a', 'z', 'é', ',', ';', '"', '\r', '\n', '\t', ' '];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rows, delimiter) = (random.usize(1..20), random.choice(*b",;\t").unwrap());
        let mut cell = || (0..random.usize(..9)).filter_map(|_| random.choice(CHARACTERS)).collect::<String>();
        let cells: Vec<_> = (0..rows).map(|_| [format!("a{}", cell()), cell()]).collect();
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["column_a", "column_b"]).unwrap();
        cells.iter().for_each(|row| writer.write_record(row).unwrap());
        let expected = cells.iter().map(|[a, b]| serde_json::json!({"column_a": a, "column_b": b}).to_string());
        match read_as("a.csv", "", writer.into_inner().unwrap()) {
            Ok(rows) => assert_eq!(rows, expected.collect::<Vec<_>>(), "seed {seed}"),
            Err(refusal) => assert!(refusal.contains("`delimiter`"), "seed {seed}: {refusal}"),
        }
    }
}

#[test]
fn no_bytes_make_a_reader_panic() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        let bytes: Vec<u8> = (0..random.usize(..40)).filter_map(|_| random.choice(*b"a1,;\"\r\n \xff\xef{")).collect();
        for name in ["a.csv", "a.jsonl"] {
            let _ = read_as(name, "", &bytes);
        }
    }
}
