//! Jobs and sent messages, for programs that have no broker.

use crate::{
    feel,
    http::{
        Failure, MISSED_HEADER, POSITION_HEADER,
        answer::{Answer, linked, listed, set},
        extract::{Asked, Body, Named, PageQuery, waiting_time},
        guard::text,
    },
    manager::{Done, Fetch, JobView, Manager, SentFilter, SentView},
    message::{self, JobRef, Message, Rejection, TRACE_HEADER, named},
};
use axum::{
    Json,
    extract::State,
    http::{HeaderMap, Uri},
};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use utoipa::{IntoParams, ToSchema};

const DEFAULT_LOCK_SECONDS: u32 = 300;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TypeQuery {
    /// Only the jobs of this type.
    r#type: Option<String>,
}

/// List the open jobs of a server without a broker, oldest first.
///
/// Looking changes nothing.
#[utoipa::path(get, path = "/jobs", tag = "queues", params(TypeQuery, PageQuery),
    responses((status = OK, description = "A page.", body = [JobView])))]
pub async fn jobs(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(query): Asked<TypeQuery>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    Ok(listed(&uri, manager.run(move |it| it.jobs(query.r#type.as_deref(), page.paging())).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Wanted {
    r#type: String,
    /// The most jobs; 1 by default.
    #[schema(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// How many seconds to wait if there is none; 0 by default.
    #[schema(maximum = 60)]
    wait: Option<u32>,
    /// For how many seconds no other worker gets them; 300 by default.
    lock: Option<u32>,
}

/// Take jobs to work on.
///
/// A job that is not answered before its lock ends, or before the server restarts, can be fetched again.
#[utoipa::path(post, path = "/jobs/fetch", tag = "queues", request_body = Wanted,
    responses((status = OK, description = "The oldest that no other worker has.", body = [JobView])))]
pub async fn fetch_jobs(State(manager): State<Manager>, body: Body) -> Answer<Json<Vec<JobView>>> {
    let wanted: Wanted = body.json()?;
    let fetch = Fetch {
        job_type: wanted.r#type.into(),
        limit: wanted.limit.unwrap_or(1),
        wait: waiting_time(wanted.wait, 0)?,
        lock: Duration::from_secs(wanted.lock.unwrap_or(DEFAULT_LOCK_SECONDS).into()),
    };
    Ok(Json(manager.fetch_jobs(fetch).await?))
}

named! {
    /// What a worker says of a job.
    AnswerKind {
        Complete = "complete",
        Fail = "fail",
        Error = "error",
        Unavailable = "unavailable",
    }
}

/// Answer a job.
///
/// The body is the variables for `complete`, `{"reason"}` for `fail` and `unavailable`, and `{"code"}` for `error`.
#[utoipa::path(post, path = "/jobs/{id}/{answer}", tag = "queues",
    params(("id" = String, Path, pattern = "^job-[0-9]{1,15}-[0-9]{1,15}$"), ("answer" = inline(AnswerKind), Path)),
    request_body = Option<Object>,
    responses((status = OK, description = "It is committed. `changed` is 0 for a repeat.", body = Done)))]
pub async fn answer_job(
    State(manager): State<Manager>,
    Named((id, kind)): Named<(String, AnswerKind)>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Json<Done>> {
    let job =
        JobRef::parse(&id).ok_or_else(|| Failure::not_found(format!("{id:?} is no job's id, such as job-7-12")))?;
    let invalid = |rejection: Rejection| Failure::invalid(rejection.detail);
    let payload: feel::Json = message::parse_body(&body.bytes, None).map_err(invalid)?;
    let answer = message::Answer::read(Some(kind.name()), &payload).map_err(invalid)?;
    let traceparent = text(&headers, TRACE_HEADER).map(Into::into);
    let message = Message { correlation_id: Some(id.into()), traceparent, ..Message::new(kind.name(), payload) };
    Ok(Json(Done { changed: manager.answer_job(job, answer, message).await?.into(), ..Done::default() }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// The `position` of the last entry that was read.
    #[param(pattern = "^[0-9]{1,15}(-[0-9]{1,15})*$")]
    after: Option<String>,
    /// The most entries; 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// How many seconds to wait if there is none; 0 by default.
    #[param(maximum = 60)]
    wait: Option<u32>,
}

/// Read the thrown messages, replies and milestones of a server without a broker, oldest first.
///
/// Reading consumes nothing: each reader keeps its own position.
#[utoipa::path(get, path = "/sent", tag = "queues", params(SentFilter, LogQuery),
    responses((status = OK, description = "A page.", body = [SentView], headers(
        ("Correlay-Position" = String, description = "Where to read on, now or later."),
        ("Correlay-Missed" = u64, description = "How many entries after `after` had given way to newer ones.")))))]
pub async fn sent(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(filter): Asked<SentFilter>,
    Asked(query): Asked<LogQuery>,
) -> Answer {
    let page = manager.sent(filter, query.after.as_deref(), query.limit, waiting_time(query.wait, 0)?).await?;
    let mut response = linked(&uri, page.items, page.is_full.then(|| page.position.clone()));
    set(&mut response, POSITION_HEADER, page.position);
    set(&mut response, MISSED_HEADER, page.missed.to_string());
    Ok(response)
}
