//! `correlay sources preview`: what a dropped file becomes.

use crate::support::correlay;
use std::fs;

const SOURCES: &str = "sources:
  - {folder: drop, object: Refund, id: payload.refund_id, key: order_id, when: 'payload.is_test != \"yes\"'}";

/// What it prints, or else its error.
fn preview(csv: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("shop.sources.yaml"), SOURCES).unwrap();
    fs::write(folder.path().join("refunds.csv"), csv).unwrap();
    let output = correlay(folder.path(), &["sources", "preview", ".", "--file", "refunds.csv"]);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn a_column_that_an_expression_reads_is_found_however_it_is_styled() {
    let under = |header| preview(&format!("{header}\n007,1,no\n008,2,yes\n")).unwrap();
    let clean = under("refund_id,order_id,is_test");
    assert!(clean.contains(r#""id":"007""#) && !clean.contains("008"), "{clean}");
    for header in ["REFUND_ID,ORDER_ID,IS_TEST", "Refund ID,Order-Id,isTest"] {
        assert_eq!(under(header), clean);
    }
}

#[test]
fn a_file_is_refused_without_the_column_of_its_ids_or_keys() {
    assert!(preview("refund,order_id\n007,1\n").unwrap_err().contains("lacks `refund_id`, which `id` names"));
    assert!(preview("refund_id,order\n007,1\n").unwrap_err().contains("lacks `order_id`, which `key` names"));
    assert!(preview("refund_id,order_id\n007,1\n").is_ok());
}
