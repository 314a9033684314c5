//! The stored form of a parcel's messages, in which a large variable stands once, however many jobs have it.

use super::records::Record;
use crate::{
    feel::{Json, Text},
    message::{Content, Outgoing},
    store::Fault,
};
use bytes::Bytes;
use indexmap::IndexMap;

/// The place of a job among the messages, a variable's name, and the place of its value among the shared ones.
type Use = (usize, Text, usize);

pub(super) struct Contents {
    pub messages: Vec<Outgoing>,
    /// About how many bytes are published.
    pub bytes: usize,
}

pub(super) fn pack(record: &Record, mut messages: Vec<Outgoing>) -> Result<(Bytes, Contents), Fault> {
    // Copies of a variable share their text, so its address tells them apart without reading it.
    let mut shared = IndexMap::<(*const u8, usize), Json, foldhash::fast::RandomState>::default();
    let mut uses = Vec::<Use>::new();
    for (place, message) in messages.iter_mut().enumerate() {
        let Content::Job(offer) = &mut message.content else { continue };
        for (name, value) in offer.take_large_variables() {
            let address = (value.as_str().as_ptr(), value.as_str().len());
            uses.push((place, name, shared.insert_full(address, value).0));
        }
    }
    let shared: Vec<Json> = shared.into_values().collect();
    let stored = record.encode(&(&messages, &shared, &uses))?;
    let contents = join(messages, &shared, uses, stored.len());
    Ok((stored, contents))
}

pub(super) fn unpack(record: &Record, stored: &[u8]) -> Result<Contents, Fault> {
    let (messages, shared, uses): (_, Vec<Json>, _) = record.decode(stored)?;
    Ok(join(messages, &shared, uses, stored.len()))
}

fn join(mut messages: Vec<Outgoing>, shared: &[Json], uses: Vec<Use>, stored_bytes: usize) -> Contents {
    let mut bytes = stored_bytes - shared.iter().map(|value| value.as_str().len()).sum::<usize>();
    for (place, name, value) in uses {
        if let (Some(Outgoing { content: Content::Job(offer), .. }), Some(value)) =
            (messages.get_mut(place), shared.get(value))
        {
            bytes += value.as_str().len();
            offer.variables.insert(name, value.clone());
        }
    }
    Contents { messages, bytes }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        feel::Value,
        message::{JobOffer, JobRef},
    };

    #[test]
    fn a_variable_that_many_jobs_carry_is_stored_once_and_comes_back_in_each() {
        let items = Json::from_value(&Value::text(&"x".repeat(50_000)));
        let job = |serial: u64| {
            let variables = [("items".into(), items.clone()), ("item".into(), Json::from_value(&serial.into()))];
            let offer = JobOffer {
                job: JobRef { instance: 1, job: serial },
                job_type: "work".into(),
                process: "p".into(),
                element: "work".into(),
                attempt: 1,
                headers: Vec::new(),
                variables: variables.into_iter().collect(),
            };
            Outgoing { serial, traceparent: None, content: Content::Job(Box::new(offer)) }
        };
        let (record, jobs) = (Record::Parcel(1), Vec::from_iter((0..20).map(job)));
        let (stored, contents) = pack(&record, jobs.clone()).unwrap();
        assert!(stored.len() < 55_000);
        for Contents { messages, bytes } in [contents, unpack(&record, &stored).unwrap()] {
            assert!(format!("{messages:?}") == format!("{jobs:?}"));
            assert!((1_000_000..1_005_000).contains(&bytes));
        }
    }
}
