//! Orders to instances: to one, or to all that pass a filter.

use super::{Cursor, Error, InstanceFilter, Manager, Result, filter::Among, instances::no_instance, processes};
use crate::{
    engine::{Instance, InstanceId, State},
    feel::{Json, Text},
    partition::{Command, Input, Reply, Target},
    store::Entry,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// How many instances or dead messages one commit takes, so that messages get their turn in between.
pub(super) const PER_COMMIT: usize = 500;
/// How many commits one call makes.
pub(super) const COMMITS_PER_CALL: usize = 20;

/// What can be done to an instance.
#[derive(Debug, Clone)]
pub enum Action {
    Cancel,
    Suspend,
    Resume,
    /// Announces the `external` exception with this name.
    Raise(Text),
    /// Sets `variables`, if any, then tries one hold again, or all of them.
    Replay {
        hold: Option<u64>,
        variables: Option<Json>,
    },
    SetVariables(Json),
    /// Moves to a version, by default the newest. `renames` maps old element ids to new ones.
    Migrate {
        to: Option<u32>,
        renames: Vec<(Text, Text)>,
    },
}

/// What an order did.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Done {
    /// How many instances or messages it changed, or in a dry run would change.
    pub changed: usize,
    /// Those that it left as they were.
    pub refused: Vec<Refused>,
    /// Unless this is null there are more: repeat the order with this as `after`.
    #[schema(value_type = Option<String>)]
    pub next: Option<Cursor>,
}

/// An instance or a message that an order left as it was.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Refused {
    pub id: u64,
    pub reason: String,
}

impl Done {
    /// Adds what came of one instance or message.
    pub fn count<T>(&mut self, id: u64, result: std::result::Result<T, impl ToString>) {
        match result {
            Ok(_) => self.changed += 1,
            Err(why) => self.refused.push(Refused { id, reason: why.to_string() }),
        }
    }
}

impl Action {
    fn command(&self, ids: Vec<InstanceId>) -> Command {
        let target = Target::Instances(ids);
        match self.clone() {
            Self::Cancel => Command::Cancel(target),
            Self::Suspend => Command::Suspend(target),
            Self::Resume => Command::Resume(target),
            Self::Raise(name) => Command::Raise { target, name },
            Self::Replay { hold, variables } => Command::Replay { target, hold, variables },
            Self::SetVariables(variables) => Command::SetVariables { target, variables },
            Self::Migrate { to, renames } => Command::Migrate { target, to, renames },
        }
    }

    /// The instances that it can be meant for, when a filter names others too.
    fn among(&self, filter: &InstanceFilter) -> Among {
        match self {
            Self::Suspend => Among::Only(State::Active),
            // A rule may have suspended just a task, which only a narrower order looks for.
            Self::Resume if filter.tag.is_none() && filter.state.is_none() => Among::Only(State::Suspended),
            Self::Replay { .. } => Among::OnHold,
            _ => Among::Running,
        }
    }
}

impl Manager {
    /// Acts on one instance. With `dry_run` nothing is changed, but the answer is the same.
    pub fn act_on(&self, id: InstanceId, action: &Action, dry_run: bool) -> Result<()> {
        let mut done = Done::default();
        self.obey(vec![id], action, dry_run, &mut done)?;
        match done.refused.pop() {
            None => Ok(()),
            Some(_) if self.look_at(id, |turn| turn.state.instance(id).is_none())? => Err(no_instance(id)),
            Some(refused) => Err(Error::Refused(refused.reason)),
        }
    }

    /// Acts on the instances that pass a filter, oldest first, on some thousands at most: [`Done::next`] leads on.
    pub fn act_on_all(
        &self,
        filter: &InstanceFilter,
        action: &Action,
        after: Option<Cursor>,
        dry_run: bool,
    ) -> Result<Done> {
        let below = match (action, &filter.process) {
            (Action::Replay { hold: Some(_), .. }, _) => {
                return Err(Error::Invalid("a `hold` belongs to one instance, so name that instance".into()));
            }
            (Action::Migrate { .. }, None) => return Err(Error::Invalid("a migration needs a `process`".into())),
            (Action::Migrate { to, .. }, Some(process)) => processes::version(&*self.catalog()?, process, *to)?.number,
            _ => u32::MAX,
        };
        // Instances that the order itself starts, such as compensations, are not meant. The cursor carries the limit.
        let newest = match after.map(|at| at.0.1).filter(|newest| *newest > 0) {
            Some(newest) => newest,
            None => self.look_at_all(|turn| turn.state.totals.instances)?.into_iter().max().unwrap_or_default(),
        };
        filter.check(&*self.catalog()?)?;
        // All candidates of a call come from one look, since each look reads the whole set of a tag.
        let (among, from, most) = (action.among(filter), after.map_or(0, |at| at.0.0), COMMITS_PER_CALL * PER_COMMIT);
        let mut candidates = self.look_at_all(|turn| filter.candidates(turn, among, from, most + 1))?.concat();
        candidates.retain(|id| *id <= newest);
        candidates.sort_unstable();
        let next = (candidates.len() > most).then(|| Cursor(Entry(candidates[most - 1], newest, 0)));
        let mut done = Done { next, ..Done::default() };
        let is_meant = |instance: &Instance| instance.version.number < below && filter.passes(instance, among);
        for ids in candidates.chunks(PER_COMMIT).take(COMMITS_PER_CALL) {
            let meant = self.look_at_all(|turn| {
                turn.state.preload_instances(ids.iter().copied());
                Vec::from_iter(ids.iter().copied().filter(|id| turn.state.instance(*id).is_some_and(is_meant)))
            })?;
            self.obey(meant.concat(), action, dry_run, &mut done)?;
        }
        Ok(done)
    }

    fn obey(&self, ids: Vec<InstanceId>, action: &Action, dry_run: bool, done: &mut Done) -> Result<()> {
        let mut by_partition = BTreeMap::<usize, Vec<InstanceId>>::new();
        let holders = self.holders(crate::state::names::instance, &ids)?;
        holders.into_iter().zip(ids).for_each(|(holder, id)| by_partition.entry(holder).or_default().push(id));
        for (partition, ids) in by_partition {
            let (shard, command) = (&self.0.shards[partition], action.command(ids));
            let reply = match dry_run {
                true => shard.look(&self.0.settings, |turn| turn.take(&Input::Command(command)))?,
                false => shard.order(command)?,
            };
            match reply {
                Reply::Done { changed, refused } => {
                    done.changed += changed;
                    done.refused.extend(refused.into_iter().map(|(id, reason)| Refused { id, reason }));
                }
                Reply::Refused(reason) => return Err(Error::Refused(reason)),
                other => return Err(Error::unexpected(other)),
            }
        }
        Ok(())
    }
}
