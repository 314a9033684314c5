//! Finding instances, and acting on them.

use crate::{
    feel::{self, Text},
    http::{
        Failure,
        answer::{Answer, listed},
        extract::{Asked, Body, BulkQuery, Named, PageQuery},
    },
    manager::{Action, Done, HistoryLine, InstanceDetail, InstanceFilter, InstanceRecord, Manager, Paging},
    message::{named, parse_body},
};
use axum::{Json, extract::State, http::Uri};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

/// List instances, oldest first.
///
/// With a `tag`, the default `limit` is 1,000.
#[utoipa::path(get, path = "/instances", tag = "instances", params(InstanceFilter, PageQuery),
    responses((status = OK, description = "A page.", body = [InstanceRecord])))]
pub async fn instances(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(filter): Asked<InstanceFilter>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    let mut paging = page.paging();
    paging.limit = paging.limit.or(filter.tag.as_ref().map(|_| Paging::MAX_LIMIT));
    Ok(listed(&uri, manager.run(move |it| it.instances(&filter, paging)).await?))
}

/// Show an instance, with all that it has open.
#[utoipa::path(get, path = "/instances/{id}", tag = "instances", params(("id" = u64, Path)),
    responses((status = OK, description = "The instance.", body = InstanceDetail)))]
pub async fn instance(State(manager): State<Manager>, Named(id): Named<u64>) -> Answer<Json<InstanceDetail>> {
    Ok(Json(manager.run(move |it| it.instance(id)).await?))
}

/// List the latest things that happened to an instance, oldest first.
#[utoipa::path(get, path = "/instances/{id}/history", tag = "instances", params(("id" = u64, Path)),
    responses((status = OK, description = "The history.", body = [HistoryLine])))]
pub async fn history(State(manager): State<Manager>, Named(id): Named<u64>) -> Answer<Json<Vec<HistoryLine>>> {
    Ok(Json(manager.run(move |it| it.history(id)).await?))
}

named! {
    /// What is to be done.
    Verb {
        Cancel = "cancel",
        Suspend = "suspend",
        Resume = "resume",
        Raise = "raise",
        Replay = "replay",
        Set = "set",
        Migrate = "migrate",
    }
}

/// What an action needs to know. A field that belongs to another action is refused.
#[derive(Default, PartialEq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// `raise`: the exception's name.
    name: Option<String>,
    /// `set`, and `replay` before it tries again.
    #[schema(value_type = Option<Object>)]
    variables: Option<feel::Json>,
    /// `replay`: one hold, instead of all that the instance has.
    hold: Option<u64>,
    /// `migrate`: the version, by default the newest.
    to: Option<u32>,
    /// `migrate`: new element ids by old ones. The others keep their ids.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    mapping: Option<BTreeMap<Text, Text>>,
}

impl Verb {
    fn with(self, mut given: Arguments) -> Answer<Action> {
        let lacks = |field| Failure::invalid(format!("`{self}` needs `{field}` in the body"));
        let action = match self {
            Self::Cancel => Action::Cancel,
            Self::Suspend => Action::Suspend,
            Self::Resume => Action::Resume,
            Self::Raise => Action::Raise(given.name.take().ok_or_else(|| lacks("name"))?.into()),
            Self::Replay => Action::Replay { hold: given.hold.take(), variables: checked(given.variables.take())? },
            Self::Set => Action::SetVariables(checked(given.variables.take())?.ok_or_else(|| lacks("variables"))?),
            Self::Migrate => {
                Action::Migrate { to: given.to.take(), renames: given.mapping.take().into_iter().flatten().collect() }
            }
        };
        if given != Arguments::default() {
            return Err(Failure::invalid(format!("the body has a field that `{self}` does not take")));
        }
        Ok(action)
    }
}

/// Variables have the limits of a message's body.
pub(super) fn checked(variables: Option<feel::Json>) -> Answer<Option<feel::Json>> {
    let check = |variables: feel::Json| match parse_body(&variables.as_str().to_owned().into(), None) {
        Ok(variables) if variables.is_object() => Ok(variables),
        Ok(_) => Err(Failure::invalid("`variables` must be an object")),
        Err(rejection) => Err(Failure::too_large(format!("`variables`: {}", rejection.detail))),
    };
    variables.map(check).transpose()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DryRunQuery {
    /// Changes nothing, and answers as if it had.
    dry_run: Option<bool>,
}

/// Act on an instance.
#[utoipa::path(post, path = "/instances/{id}/{action}", tag = "instances",
    params(("id" = u64, Path), ("action" = inline(Verb), Path), DryRunQuery), request_body = Option<Arguments>,
    responses((status = OK, description = "It is done.", body = Done)))]
pub async fn act_on_one(
    State(manager): State<Manager>,
    Named((id, verb)): Named<(u64, Verb)>,
    Asked(query): Asked<DryRunQuery>,
    body: Body,
) -> Answer<Json<Done>> {
    let action = verb.with(body.json()?)?;
    manager.run(move |it| it.act_on(id, &action, query.dry_run == Some(true))).await?;
    Ok(Json(Done { changed: 1, ..Done::default() }))
}

/// Act on the instances that pass a filter.
///
/// One request takes 10,000 at most. While the answer has a `next`, repeat the request with that as `after`.
#[utoipa::path(post, path = "/bulk/{action}", tag = "instances",
    params(("action" = inline(Verb), Path), InstanceFilter, BulkQuery, DryRunQuery), request_body = Option<Arguments>,
    responses((status = OK, description = "How far it has got.", body = Done)))]
pub async fn act_on_many(
    State(manager): State<Manager>,
    Named(verb): Named<Verb>,
    Asked(filter): Asked<InstanceFilter>,
    Asked(bulk): Asked<BulkQuery>,
    Asked(query): Asked<DryRunQuery>,
    body: Body,
) -> Answer<Json<Done>> {
    let (action, after) = (verb.with(body.json()?)?, bulk.after(&filter)?);
    Ok(Json(manager.run(move |it| it.act_on_all(&filter, &action, after, query.dry_run == Some(true))).await?))
}
