use super::*;
use correlay::files::{self, FileKind, Lines, parse_duration};
use std::{collections::BTreeMap, fs, io::Read};

#[test]
fn a_model_reads_alike_however_it_is_saved() {
    let body = xml("name=\"Bestellung für Café\"", "", "");
    let declared = |encoding: &str| format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n{body}");
    let utf16 = |text: String, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [
        format!("\u{feff}{}", declared("UTF-8")).into_bytes(),
        format!("\r\n\r\n{}", declared("UTF-8").replace('\n', "\r\n")).into_bytes(),
        declared("UTF-8").replace('\n', "\r").into_bytes(),
        declared("utf-16").into_bytes(),
        declared("ISO-8859-1").chars().map(|c| c as u8).collect(),
        utf16(format!("\u{feff}{}", declared("UTF-16")), u16::to_le_bytes),
        utf16(format!("\u{feff}{}", declared("UTF-8")), u16::to_be_bytes),
        utf16(declared("UTF-16"), u16::to_le_bytes),
        utf16(format!("\n{}", declared("UTF-16")), u16::to_le_bytes),
    ] {
        let process = model::load(&SourceFile::from_bytes("a.bpmn", &bytes).unwrap()).unwrap().remove(0);
        assert_eq!((process.name.as_deref(), process.digest), (Some("Bestellung für Café"), load(&body).digest));
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_by_line() {
    let error = |bytes: &[u8]| SourceFile::from_bytes("a.bpmn", bytes).unwrap_err().to_string();
    assert!(error(b"<a>\n\ncaf\xe9</a>").starts_with("a.bpmn:3: the bytes here are not UTF-8"));
    assert!(error(b"<?xml version='1.0' encoding='nonesuch'?>").contains("`nonesuch` is unknown"));
    assert!(error(&vec![0; files::MAX_FILE_BYTES + 1]).contains("64 MiB"));
}

#[test]
fn a_problem_has_its_line_however_lines_end() {
    for end in ["\n", "\r\n", "\r"] {
        let saved = |lines: &[&str]| SourceFile::from_bytes("a", lines.join(end).as_bytes()).unwrap();
        assert_eq!(model::load(&saved(&["<a>", "", "<b c></a>"])).unwrap_err().0[0].line(), 3);
        let yaml = files::yaml::<BTreeMap<String, u8>>(&saved(&["a: 1", "", "b: []"]));
        assert_eq!(yaml.unwrap_err().0[0].line(), 3);
        let latin = [b"a", end.as_bytes(), end.as_bytes(), b"caf\xe9 "].concat();
        assert!(SourceFile::from_bytes("a", &latin).unwrap_err().to_string().starts_with("a:3:"));
    }
}

#[test]
fn json_lines_keep_their_numbers_however_they_end_and_however_they_trickle_in() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let lines: Vec<&str> = (0..random.usize(..9)).map(|_| random.choice([" ", "é", " {} "]).unwrap()).collect();
        let text: String =
            lines.iter().flat_map(|line| [*line, random.choice(["\n", "\r\n", "\r"]).unwrap()]).collect();
        let text = if random.bool() { text.trim_end() } else { &text };
        let (first, second) = text.as_bytes().split_at(random.usize(..=text.len()));
        let filled = (1..).zip(lines).filter(|(_, line)| *line != " ");
        let expected: Vec<_> = filled.map(|(number, line)| (number, Ok(line.trim().to_owned()))).collect();
        assert_eq!(Lines::new(first.chain(second), 100).collect::<Vec<_>>(), expected, "{text:?}");
    }
}

#[test]
fn a_line_that_is_endless_or_not_utf_8_is_refused() {
    let refusal = |source: &mut dyn Read| Lines::new(source, 1 << 20).next().unwrap().1.unwrap_err();
    assert_eq!(refusal(&mut std::io::repeat(b'x')), "a line may have 1 MiB");
    for mut bytes in [&b"\"caf\xe9\""[..], b"{\0}\0", b"\0{\0}"] {
        assert!(refusal(&mut bytes).contains("save the file as UTF-8"));
    }
}

#[test]
fn yaml_in_utf_16_needs_no_mark() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = "process: é".encode_utf16().flat_map(order).collect();
        assert_eq!(SourceFile::from_bytes("a.rules.yaml", &bytes).unwrap().text, "process: é");
    }
}

#[test]
fn a_folder_gives_its_files_sorted_and_once() {
    let folder = tempfile::Builder::new().prefix("mes modèles").tempdir().unwrap();
    let paths = [folder.path().to_owned(), folder.path().join("b.BPMN")];
    assert!(files::collect(&paths).unwrap_err().to_string().contains("holds no *.bpmn"));
    for name in ["c.Sources.YML", "b.BPMN", "a.rules.yaml", "._b.bpmn", "compose.yaml", "scenario.jsonl"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let kinds: Vec<_> = files::collect(&paths).unwrap().iter().map(|file| file.kind()).collect();
    assert_eq!(kinds, [FileKind::Rules, FileKind::Model, FileKind::Sources]);
    fs::write(folder.path().join("order.rule.yaml"), "").unwrap();
    assert!(files::collect(&paths).unwrap_err().to_string().contains("order.rule.yaml would not be read"));
}

#[test]
fn a_report_of_a_one_line_model_is_short_and_names_the_line() {
    let text = chain(3000).replace('\n', "").replace("<task id=\"t2900\"", "<complexGateway id=\"t2900\"");
    let report = format!("{:?}", miette::Report::new(problems(&text).remove(0)));
    assert!(report.contains("[test.bpmn:1:") && report.contains("<complexGateway") && report.len() < 2000, "{report}");
}

#[test]
fn yaml_errors_are_located_and_aliases_bounded() {
    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rule {
        process: String,
    }
    assert_eq!(files::yaml::<Rule>(&file("process: é\r\n")).unwrap().process, "é");
    let problem = files::yaml::<Rule>(&file("# ééééééééééééé\n\nproces: x\n")).unwrap_err().0.remove(0);
    assert_eq!((problem.line(), problem.help.as_deref()), (3, Some("did you mean `process`?")));
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    assert!(files::yaml::<BTreeMap<String, serde::de::IgnoredAny>>(&file(&format!("a0: &a0 x\n{bomb}"))).is_err());
}

#[test]
fn a_duration_has_a_fixed_length() {
    let millis = ["PT0S", "PT0.0001S", " pt1.5s ", "P1DT1H", "P2W"].map(|text| parse_duration(text).unwrap());
    assert_eq!(millis, [0, 1, 1500, 90_000_000, 1_209_600_000]);
    for text in ["", "P", "10", "1h", "-PT1S", "P1M", "P1Y", "P99999999999D"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}
