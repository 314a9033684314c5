//! The monitor's figures in Prometheus's text format. They are read when they are asked for, so messages pay nothing.

use super::{Manager, Result, processes::element_stats};
use crate::{
    message::Reason,
    runtime::{Histogram, Role},
    sources,
    store::Counters,
};
use std::fmt::{Display, Write};

/// Families of samples, each written whole.
#[derive(Default)]
struct Exposition {
    text: String,
    family: String,
}

impl Exposition {
    fn family(&mut self, kind: &str, name: &str, help: &str) -> &mut Self {
        self.family = format!("correlay_{name}");
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "# HELP {0} {help}\n# TYPE {0} {kind}", self.family);
        self
    }

    fn gauge(&mut self, name: &str, help: &str) -> &mut Self {
        self.family("gauge", name, help)
    }

    fn counter(&mut self, name: &str, help: &str) -> &mut Self {
        self.family("counter", name, help)
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.suffixed("", labels, value);
    }

    fn suffixed(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<String> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "{}{suffix}{labels} {value}", self.family);
    }

    fn each<'a>(&mut self, label: &str, samples: impl IntoIterator<Item = (impl AsRef<str>, &'a u64)>) {
        samples.into_iter().for_each(|(name, value)| self.sample(&[(label, name.as_ref())], value));
    }
}

impl Manager {
    /// While the store cannot be read, this worker's own figures still come, with `correlay_store_up 0`.
    pub fn metrics(&self) -> String {
        let mut out = Exposition::default();
        let is_up = self.store_metrics(&mut out).is_ok();
        out.gauge("store_up", "Whether this worker can read the store.").sample(&[], u8::from(is_up));
        self.worker_metrics(&mut out);
        source_metrics(&mut out, &self.0.sources.snapshot());
        out.text
    }

    fn store_metrics(&self, out: &mut Exposition) -> Result<()> {
        let (catalog, stats, counts) =
            (self.catalog()?, self.counts(Counters::Stats)?, self.counts(Counters::Elements)?);
        let all = self.overview_with(&stats, &counts)?;
        let newest = Vec::from_iter(catalog.versions.each_newest());
        let processes = self.process_views(&catalog, &newest, &counts)?;

        out.counter("messages_received_total", "Messages from outside.").sample(&[], all.received);
        out.counter("messages_total", "Outcomes that messages from outside have got.").each("outcome", &all.outcomes);
        out.counter("thrown_total", "Messages that processes threw.").sample(&[], stats.get("thrown"));
        out.counter("jobs_offered_total", "Attempts at jobs.").sample(&[], stats.get("jobs"));
        out.counter("jobs_answered_total", "Answers to jobs.").sample(&[], stats.get("answers"));
        out.gauge("jobs_queued", "Jobs that wait in the store for their answers.").each("type", &all.jobs);
        out.gauge("buffer_messages", "Messages in the buffer.").sample(&[], all.in_buffer);
        out.gauge("buffer_bytes", "The bodies of the messages in the buffer.").sample(&[], all.buffer_bytes);
        let dead = Reason::ALL.iter().map(|reason| (reason.name(), all.dead.get(reason.name()).unwrap_or(&0)));
        out.gauge("dead_messages", "Dead messages that are listed.").each("reason", dead);
        let hold_age = all.oldest_hold.map_or(0, |since| (all.now.0 - since.0).max(0));
        out.gauge("oldest_hold_seconds", "The age of the oldest hold.").sample(&[], seconds(hold_age as u64));
        out.gauge("timer_overdue_seconds", "How late the most overdue timer is.").sample(&[], seconds(all.overdue_ms));
        out.gauge("paused", "Whether an operator has paused it.");
        out.each("what", [("intake", &all.intake_paused.into()), ("scheduler", &all.scheduler_paused.into())]);

        out.gauge("instances", "Instances; finished ones for as long as they are kept.");
        for it in &processes {
            let states = ["active", "suspended", "completed", "terminated"];
            for (state, count) in states.into_iter().zip([it.active, it.suspended, it.completed, it.terminated]) {
                out.sample(&[("process", &it.id), ("state", state)], count);
            }
        }
        out.gauge("holds", "Instances on hold, counted once for each element.");
        out.each("process", processes.iter().map(|it| (&it.id, &it.on_hold)));
        out.gauge("process_buffer_messages", "Messages that the buffer holds for a process.");
        out.each("process", processes.iter().map(|it| (&it.id, &it.buffered)));

        let elements: Vec<_> = newest.iter().map(|it| (&it.process.id, element_stats(&catalog, it, &counts))).collect();
        let elements = || elements.iter().flat_map(|(process, all)| all.iter().map(move |it| (process.as_str(), it)));
        out.gauge("waiting", "Instances that wait at an element.");
        for (process, element) in elements().filter(|(_, it)| it.waiting > 0 || it.filters.is_some()) {
            out.sample(&[("process", process), ("element", &element.id)], element.waiting);
        }
        out.counter("event_messages_total", "What an event made of the messages with its name.");
        for (process, element) in elements() {
            let Some(it) = &element.filters else { continue };
            for (outcome, count) in [
                ("refused_by_filter_1", it.seen.saturating_sub(it.passed_filter_1)),
                ("no_wait_found", it.passed_filter_1.saturating_sub(it.passed_filter_2)),
                ("refused_by_filter_3", it.passed_filter_2.saturating_sub(it.passed_filter_3)),
                ("taken", it.passed_filter_3),
                ("taken_from_buffer", it.from_buffer),
            ] {
                out.sample(&[("process", process), ("event", &element.id), ("outcome", outcome)], count);
            }
        }
        Ok(())
    }

    fn worker_metrics(&self, out: &mut Exposition) {
        let statuses: Vec<_> = self.0.shards.iter().map(|shard| shard.handle.status()).collect();
        let by_partition = |out: &mut Exposition, value: fn(&crate::runtime::Status) -> Option<u64>| {
            for (partition, status) in statuses.iter().enumerate() {
                value(status).into_iter().for_each(|value| out.sample(&[("partition", &partition.to_string())], value));
            }
        };
        by_partition(out.gauge("owner", "Whether this worker holds the lease."), |it| {
            Some(matches!(it.role, Role::Owner { .. }).into())
        });
        by_partition(out.gauge("broker_connected", "Whether the owner is connected to the broker."), |it| {
            it.connected.filter(|_| matches!(it.role, Role::Owner { .. })).map(Into::into)
        });
        by_partition(out.gauge("backlog_messages", "Messages in the broker's queues."), |it| Some(it.backlog));
        by_partition(out.gauge("unconfirmed_messages", "Published, and not yet confirmed."), |it| {
            Some(it.unconfirmed as u64)
        });
        by_partition(out.counter("commits_total", "Commits of this worker."), |it| Some(it.commits));

        out.family("histogram", "latency_seconds", "From when an input reaches this worker until it is committed.");
        let bounds = Histogram::BOUNDS.iter().map(|bound| bound.as_secs_f64().to_string()).chain(["+Inf".into()]);
        let mut total = 0;
        for (place, bound) in bounds.enumerate() {
            total += statuses.iter().map(|status| status.latency.counts[place]).sum::<u64>();
            out.suffixed("_bucket", &[("le", &bound)], total);
        }
        out.suffixed("_sum", &[], statuses.iter().map(|status| status.latency.sum.as_secs_f64()).sum::<f64>());
        out.suffixed("_count", &[], total);
    }
}

fn source_metrics(out: &mut Exposition, all: &[sources::Status]) {
    let by_source = |out: &mut Exposition, value: fn(&sources::Status) -> f64| {
        all.iter().for_each(|status| out.sample(&[("source", &status.source)], value(status)));
    };
    by_source(out.gauge("source_failing", "Whether a source cannot be read."), |it| {
        (it.state == sources::State::Failing).into()
    });
    by_source(out.gauge("source_backlog", "Records or files that wait."), |it| it.backlog as f64);
    by_source(out.gauge("source_lag_seconds", "The age of the oldest that waits."), |it| seconds(it.lag_ms));
    by_source(out.counter("source_sent_total", "Records or rows that became messages."), |it| it.sent as f64);
    by_source(out.counter("source_rejected_total", "Records, rows or files that could not."), |it| it.rejected as f64);
    by_source(out.counter("source_faults_total", "How often a reader failed and started over."), |it| it.faults as f64);
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}
