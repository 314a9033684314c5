//! Those who use the server: publishers, job workers and an operator. They act in rounds.
//!
//! A round ends as soon as all of it is committed, often with acks and confirms still on their way. Then the time of
//! day may jump, with the next round already in the queue, as after an outage.

use crate::{
    workload::{Letter, Post},
    world::World,
};
use correlay::{
    Millis,
    feel::Text,
    message::{Content, JobRef},
    partition::{Input, Reply},
    runtime::{Submission, SubmitError},
    sources::Sink,
};
use futures_util::{FutureExt, future::BoxFuture};
use std::collections::BTreeSet;

const MINUTE: Millis = 60_000;
/// How often the operator looks at the server.
const POLL: Millis = 300;

/// All that came in at one time of day, in order.
pub struct Round {
    pub wall: Millis,
    pub letters: Vec<Letter>,
}

#[derive(Default)]
pub struct Clients {
    pub rounds: Vec<Round>,
    pub wake_at: Millis,
    rounds_left: usize,
    post: Post,
    route: Route,
    /// How much of what the workers published has been read, and the jobs in it.
    read: usize,
    offered: BTreeSet<JobRef>,
}

/// How the newest round gets to the server.
#[derive(Default)]
enum Route {
    #[default]
    Done,
    Queue {
        queue: usize,
        sent: usize,
        last_id: Text,
    },
    /// As a source does it: each attempt goes on from the committed checkpoint.
    Submitted(Option<BoxFuture<'static, Result<Vec<Reply>, SubmitError>>>),
}

impl Clients {
    pub fn new(rounds: usize) -> Self {
        Self { rounds_left: rounds, ..Self::default() }
    }

    pub fn are_done(&self) -> bool {
        self.rounds_left == 0 && matches!(self.route, Route::Done)
    }

    pub fn notice_commit(&mut self) {
        if self.is_waiting() {
            self.wake_at = 0;
        }
    }

    fn is_waiting(&self) -> bool {
        match &self.route {
            Route::Done => false,
            Route::Queue { sent, .. } => *sent == self.letters().len(),
            Route::Submitted(_) => true,
        }
    }

    fn letters(&self) -> &[Letter] {
        self.rounds.last().map_or(&[], |round| &round.letters)
    }
}

impl World {
    pub fn move_clients(&mut self) {
        self.clients.wake_at = self.steady + POLL;
        for worker in 0..self.workers.len() {
            if self.workers[worker].handle.as_ref().is_some_and(|handle| handle.status().paused) && self.random.bool() {
                self.set_paused(worker, false);
            }
        }
        let is_committed = match &self.clients.route {
            Route::Done if self.clients.rounds_left == 0 => return self.fate.left = 0,
            Route::Done => return self.begin_round(),
            Route::Queue { last_id, .. } if self.clients.is_waiting() => self.database.journalled.contains(last_id),
            Route::Queue { .. } => return self.trickle(),
            Route::Submitted(_) => self.submit(),
        };
        if is_committed && self.database.is_at_rest(self.wall) {
            self.clients.route = Route::Done;
            self.clients.wake_at = self.steady + self.pause();
        }
    }

    /// Often none, and often about as long as the writer takes to find that all is quiet.
    fn pause(&mut self) -> Millis {
        [0, self.random.i64(0..10), self.random.i64(245..265), self.random.i64(0..600)][self.random.usize(..4)]
    }

    fn begin_round(&mut self) {
        let is_submitted = !self.clients.rounds.is_empty() && self.random.u8(..4) == 0;
        let jump = if is_submitted || self.random.u8(..3) == 0 { 0 } else { self.random.i64(1..18) * 10 * MINUTE };
        if jump > self.config.settings.duplicate_window && !self.fate.is_orderly() && self.random.u8(..4) == 0 {
            self.note(format_args!("long outage"));
            self.kill_broker(self.steady + 100);
            if self.random.bool() {
                (0..self.workers.len()).for_each(|worker| self.kill(worker));
            }
        }
        self.wall += jump;

        let clients = &mut self.clients;
        let unread = &self.rabbit.published[std::mem::replace(&mut clients.read, self.rabbit.published.len())..];
        let jobs =
            unread.iter().filter_map(|sent| if let Content::Job(offer) = &sent.content { Some(offer) } else { None });
        let jobs = jobs.map(|offer| offer.job).filter(|job| clients.offered.insert(*job)).collect();
        let mut letters = clients.post.round(&mut self.random, self.theme, jobs, is_submitted);
        clients.route = if is_submitted {
            Route::Submitted(None)
        } else {
            let last_id = Text::from(format!("end of round {}", clients.rounds.len()));
            letters.push(clients.post.end_of_round(&last_id));
            let queue = self.random.usize(..self.rabbit.queues.len());
            // What has become due goes behind the backlog, so the backlog has to be there when the clock jumps.
            let sent = if jump > 0 { letters.len() } else { 0 };
            letters[..sent].iter().for_each(|letter| self.rabbit.queues[queue].publish(letter.clone()));
            Route::Queue { queue, sent, last_id }
        };
        clients.rounds_left -= 1;
        clients.wake_at = self.steady;
        clients.rounds.push(Round { wall: self.wall, letters });
        self.trace(format_args!("a round begins, {} minutes later; submitted: {is_submitted}", jump / MINUTE));
    }

    fn trickle(&mut self) {
        self.clients.wake_at = self.steady + self.pause();
        let Clients { route: Route::Queue { queue, sent, .. }, rounds, .. } = &mut self.clients else { return };
        for letter in rounds[rounds.len() - 1].letters.iter().skip(*sent).take(self.random.usize(1..8)) {
            self.rabbit.queues[*queue].publish(letter.clone());
            *sent += 1;
        }
    }

    /// Says whether all of the round is committed.
    fn submit(&mut self) -> bool {
        let Clients { route: Route::Submitted(attempt), rounds, .. } = &mut self.clients else { return false };
        let answer = match attempt.as_mut().map(FutureExt::now_or_never) {
            Some(None) => return false,
            answer => answer.flatten(),
        };
        *attempt = None;
        let handles = self.workers.iter().enumerate().filter_map(|(number, it)| Some((number, it.handle.clone()?)));
        let owners: Vec<_> = handles.filter_map(|(number, handle)| Some((number, handle.term()?, handle))).collect();
        let Some((worker, term, handle)) = self.random.choice(owners) else { return false };
        let (name, letters) = (format!("round {}", rounds.len()), &rounds[rounds.len() - 1].letters);
        let saved = Sink::checkpoint(&handle, term, &name).unwrap();
        let done = saved.map_or(0, |saved| usize::from(saved.bytes[0]) + saved.consumed);
        if done == letters.len() {
            return true;
        }
        let inputs: Vec<Input> = letters[done..].iter().map(|letter| letter.input.clone()).collect();
        let checkpoint = Some((name.into(), vec![done as u8].into()));
        *attempt = Some(handle.submit_async(Submission { inputs, checkpoint, term: Some(term) }).boxed());
        if matches!(answer, Some(Ok(_))) {
            self.violate("a submission was answered before it was committed".into());
        }
        self.wake(worker);
        false
    }
}
