//! Messages a second, by outcome, over the last minutes. It is sampled all the time, so that the chart is full when
//! someone comes to look.

use super::{Console, parts::count};
use crate::{lock, message::Outcome};
use maud::{Html, html};
use std::{
    collections::VecDeque,
    sync::Weak,
    thread,
    time::{Duration, Instant},
};

const INTERVAL: Duration = Duration::from_secs(2);
const SAMPLES: usize = 150;
/// The legend gives the mean of so many samples.
const RECENT: usize = 5;
/// From the bottom of a bar to its top.
const STACK: [Outcome; 6] =
    [Outcome::Delivered, Outcome::Started, Outcome::Buffered, Outcome::Ignored, Outcome::Duplicate, Outcome::Dead];

/// In the order of [`Outcome::ALL`].
type Rates = [f64; Outcome::ALL.len()];

/// Newest first.
#[derive(Default, Clone)]
pub struct Traffic(VecDeque<Rates>);

/// Samples for as long as the console lives. A thread of its own cannot delay the stop while the store hangs.
pub fn watch(console: Weak<Console>) {
    let sample = move || {
        let mut last: Option<(Instant, Vec<u64>)> = None;
        while let Some(console) = console.upgrade() {
            let now = console.manager.outcome_counts().ok().map(|counts| (Instant::now(), counts));
            let mut rates = Rates::default();
            if let Some(((then, before), (now, after))) = last.as_ref().zip(now.as_ref()) {
                for (rate, (before, after)) in rates.iter_mut().zip(before.iter().zip(after)) {
                    *rate = after.saturating_sub(*before) as f64 / now.duration_since(*then).as_secs_f64();
                }
            }
            last = now.or(last);
            lock(&console.traffic).add(rates);
            drop(console);
            thread::sleep(INTERVAL);
        }
    };
    if let Err(error) = thread::Builder::new().name("traffic".into()).spawn(sample) {
        tracing::warn!("the console's chart will stay empty: {error}");
    }
}

impl Traffic {
    fn add(&mut self, rates: Rates) {
        self.0.push_front(rates);
        self.0.truncate(SAMPLES);
    }

    pub fn chart(&self) -> Html {
        let peak = self.0.iter().map(|rates| rates.iter().sum()).fold(0.0, f64::max);
        let top = round_up(peak);
        let recent = |outcome| {
            let samples = self.0.iter().take(RECENT);
            samples.clone().map(|rates| rates[outcome as usize]).sum::<f64>() / samples.len().max(1) as f64
        };
        let minutes = INTERVAL.as_secs() * SAMPLES as u64 / 60;
        html! {
            .chart {
                .scale aria-hidden="true" { span { (rate(top)) } span { (rate(top / 2.0)) } span { "0" } }
                .plot {
                    svg viewBox={ "0 0 " (SAMPLES) " 100" } preserveAspectRatio="none" role="img"
                        aria-label={ "Messages a second over " (minutes) " minutes; the peak was " (rate(peak)) } {
                        path.grid d={ "M0 0H" (SAMPLES) "M0 50H" (SAMPLES) "M0 100H" (SAMPLES) } {}
                        @for (layer, outcome) in STACK.iter().enumerate() {
                            path class=(outcome) d=(self.bars(layer, top)) { title { (outcome) } }
                        }
                    }
                    @if peak == 0.0 { p { "No message has come in the last minutes." } }
                }
                .ages aria-hidden="true" { @for age in (1..=minutes).rev() { span { (age) " min" } } span { "now" } }
            }
            ul.legend {
                @for outcome in STACK {
                    li {
                        a href={
                            "/ui/messages?outcome=" (outcome)
                        } {
                            i class=(outcome) {} (outcome) b { (rate(recent(outcome))) }
                        }
                    }
                }
            }
        }
    }

    /// The outline of one outcome's part of each bar.
    fn bars(&self, layer: usize, top: f64) -> String {
        let bar = |(age, rates): (usize, &Rates)| {
            let height = |outcome: &Outcome| rates[*outcome as usize] / top * 100.0;
            let (base, own) = (100.0 - STACK[..layer].iter().map(height).sum::<f64>(), height(&STACK[layer]));
            (own > 0.0).then(|| format!("M{} {base:.1}v-{own:.1}h.8v{own:.1}z", SAMPLES - 1 - age))
        };
        self.0.iter().enumerate().filter_map(bar).collect()
    }
}

/// A number for the top of the scale, whose half is round too.
fn round_up(peak: f64) -> f64 {
    let unit = 10_f64.powf(peak.max(1.0).log10().floor());
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0].into_iter().map(|step| step * unit).find(|top| *top >= peak).unwrap_or(10.0 * unit)
}

fn rate(per_second: f64) -> String {
    if per_second < 10.0 && per_second.fract() != 0.0 {
        format!("{per_second:.1}")
    } else {
        count(per_second.round() as u64)
    }
}
