//! Isolated scopes run one at a time. Those within an isolated scope queue among themselves, or they would wait for ever.

use crate::engine::{
    Instance,
    run::Run,
    step::{Data, Step},
};

impl Run<'_> {
    /// Joins the queue; `true` if it is this token's turn.
    pub(in crate::engine) fn take_turn(&mut self, token: u64, data: &Data) -> bool {
        let ticket = self.token(token).ticket().unwrap_or_else(|| {
            let within = self.instance.outwards(token).find(|&scope| self.token(scope).ticket().is_some());
            (within.unwrap_or(Instance::TOP), self.host.next_id())
        });
        self.token_mut(token).rare_mut().ticket = Some(ticket);
        self.instance.live.turns.insert(ticket, (token, data.clone()));
        self.first_in_queue(ticket.0).is_some_and(|(first, _)| *first == token)
    }

    pub(in crate::engine) fn give_up_turn(&mut self, token: u64) {
        let Some(ticket) = self.token(token).ticket() else { return };
        let had_turn = self.first_in_queue(ticket.0).is_some_and(|(first, _)| *first == token);
        self.instance.live.turns.remove(&ticket);
        if had_turn && let Some((next, data)) = self.first_in_queue(ticket.0).cloned() {
            self.then(next, Step::Prepare(data));
        }
    }

    fn first_in_queue(&self, within: u64) -> Option<&(u64, Data)> {
        self.instance.live.turns.range((within, 0)..=(within, u64::MAX)).next().map(|(_, entry)| entry)
    }
}
