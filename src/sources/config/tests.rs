use super::*;

fn read(text: &str) -> Result<Sources, Problems> {
    let file = Arc::new(SourceFile::new("models/shop.sources.yaml", text));
    load_with(&[file], &|name| (name == "SHOP").then(|| "postgres://shop:hunter2@db/shop".into()))
}

fn refusal(entry: &str) -> String {
    read(&format!("sources:\n{entry}")).unwrap_err().to_string()
}

#[test]
fn every_kind_of_source_is_read() {
    let sources = read(
        r#"
sources:
  - exchange: billing
    pattern: "stripe.#"
    when: payload.livemode
  - exchange: audit
  - queue: ${QUEUE:-legacy}
    when: true
  - table: public.orders
    database: ${SHOP}
    object: Order
  - database: ${SHOP}
    object: Invoice
  - folder: drop/refunds
    delimiter: tab
    columns: {amount: number}
"#,
    );
    let sources = sources.unwrap().resolved().unwrap();
    let exchange = |name: &str, pattern: &str| Origin::Exchange { name: name.into(), pattern: pattern.into() };
    let origins: Vec<_> = sources.broker.iter().map(|source| source.origin.clone()).collect();
    assert_eq!(origins, [exchange("billing", "stripe.#"), exchange("audit", "#"), Origin::Queue("legacy".into())]);
    assert_eq!(sources.event_stores().iter().map(|(_, sources)| sources.len()).collect::<Vec<_>>(), [2]);
    let folder = &sources.folders[0];
    assert_eq!((folder.path.to_str(), folder.object.as_str()), (Some("models/drop/refunds"), "refunds"));
    assert_eq!(folder.format.columns, [("amount".to_owned(), ColumnType::Number)]);
    assert!(!format!("{sources:?}").contains("hunter2"));
}

#[test]
fn a_file_without_sources_declares_none() {
    for text in ["", "# none yet\n", "sources:\n", "sources: []\n"] {
        assert!(read(text).unwrap().broker.is_empty());
    }
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (entry, expected) in [
        ("- exchange: a\n  patern: b", ":3: unknown key `patern` (did you mean `pattern`?)"),
        ("- queue: a\n  pattern: b", ":3: `pattern` has no meaning for this queue source"),
        ("- exchange: a\n  queue: b", ":3: `queue` has no meaning for this exchange source"),
        ("- exchange: a\n  pattern: #", ":3: this key has no value"),
        ("- when: true", ":2: this source needs one of"),
        ("- queue: a\n  when: 1 +", ":3: "),
        ("- queue: a\n- queue: a", ":3: another source already reads"),
        ("- queue: ${A", ":2: a variable is written"),
        ("- queue: ''", ":2: this setting is empty"),
        ("- table: a", ":2: a table source needs `database`"),
        ("- database: ${SHOP}", ":2: this source needs `object`"),
        ("- table: a\n  database: ${SHOP}\n  schema: a$$b", ":4: a schema's name"),
        ("- table: a\n  database: mysql://db/shop", ":3: `database` is not"),
        ("- folder: a\n  columns: {a: numbr}", ":3: unknown value `numbr` (did you mean `number`?)"),
        ("- folder: a\n  settle: 5s", ":3: `5s` is not an ISO 8601 duration"),
        ("- folder: a\n  date_format: DD.MM.YYYY", ":3: a date format"),
        ("- folder: a\n  verb: a\n  name: b", ":3: `name` sets the whole name"),
    ] {
        let refusal = refusal(entry);
        assert!(refusal.contains(&format!("shop.sources.yaml{expected}")), "{entry}: {refusal}");
    }
}

#[test]
fn a_variable_is_needed_only_to_connect() {
    let sources = read("sources:\n- table: a\n  database: ${PRODUCTION_ONLY}").unwrap();
    let refusal = sources.resolved().unwrap_err().to_string();
    assert!(refusal.contains(":3: the environment variable PRODUCTION_ONLY is not set"), "{refusal}");
}

#[test]
fn variables_expand_once_and_can_be_escaped() {
    let expand = |text| variables::expand(text, &|name| (name == "A").then(|| "${B}".into())).unwrap();
    assert_eq!(expand("$x ${A} $${A} ${B:-b} ${C}"), ("$x ${B} ${A} b ${C}".to_owned(), vec!["C".to_owned()]));
}

#[test]
fn an_error_never_shows_a_password() {
    for entry in [
        "- {table: a, databse: 'postgres://shop:hunter2@db/shop'}",
        "- {table: a, database: 'postgres://shop:hunter2@db:port/shop'}",
        "- {table: a, database: 'host=db password=my hunter2'}",
        "- {table: a, password: hunter2}",
        "- postgres://shop:hunter2@db/shop",
    ] {
        let problems = read(&format!("sources:\n{entry}")).unwrap_err();
        assert!(!format!("{problems} {problems:?}").contains("hunter2"), "{problems:?}");
    }
}
