//! How the server is doing, for people, orchestrators and Prometheus.

use crate::{
    http::{
        answer::{Answer, listed},
        extract::{Asked, Named, PageQuery},
    },
    manager::{HoldFilter, HoldView, Manager, Overview, Page, TimerView},
    message::named,
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

/// Show the whole namespace at a glance.
#[utoipa::path(get, path = "/monitor", tag = "monitor",
    responses((status = OK, description = "As of the last commit.", body = Overview)))]
pub async fn status(State(manager): State<Manager>) -> Answer<Json<Overview>> {
    Ok(Json(manager.run(Manager::overview).await?))
}

/// List what is on hold, and why.
#[utoipa::path(get, path = "/holds", tag = "monitor", params(HoldFilter, PageQuery),
    responses((status = OK, description = "A page.", body = [HoldView])))]
pub async fn holds(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(filter): Asked<HoldFilter>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    Ok(listed(&uri, manager.run(move |it| it.holds(&filter, page.paging())).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ScheduleQuery {
    /// Only the timers that start processes, all on one page.
    starts: Option<bool>,
}

/// List timers, retries and deadlines, the next one first.
#[utoipa::path(get, path = "/schedule", tag = "monitor", params(ScheduleQuery, PageQuery),
    responses((status = OK, description = "A page.", body = [TimerView])))]
pub async fn schedule(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(query): Asked<ScheduleQuery>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    let read = move |it: &Manager| match query.starts {
        Some(true) => Ok(Page { items: it.start_timers()?, next: None }),
        _ => it.schedule(page.paging()),
    };
    Ok(listed(&uri, manager.run(read).await?))
}

named! {
    /// Where a switch is to stand.
    Switch {
        Pause = "pause",
        Resume = "resume",
    }
}

/// Pause or resume the intake of messages and of answers to jobs.
#[utoipa::path(post, path = "/intake/{switch}", tag = "monitor", params(("switch" = inline(Switch), Path)),
    responses((status = NO_CONTENT, description = "It is so, and stays so across restarts.")))]
pub async fn switch_intake(State(manager): State<Manager>, Named(switch): Named<Switch>) -> Answer<StatusCode> {
    manager.pause_intake(switch == Switch::Pause).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Pause or resume the firing of timers.
#[utoipa::path(post, path = "/scheduler/{switch}", tag = "monitor", params(("switch" = inline(Switch), Path)),
    responses((status = NO_CONTENT, description = "It is so, and stays so across restarts.")))]
pub async fn switch_scheduler(State(manager): State<Manager>, Named(switch): Named<Switch>) -> Answer<StatusCode> {
    manager.run(move |it| it.pause_scheduler(switch == Switch::Pause)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Say that the process lives.
#[utoipa::path(get, path = "/healthz", tag = "monitor",
    responses((status = OK, description = "It does, whatever its store and broker do.", body = String)))]
pub async fn health() -> &'static str {
    "ok\n"
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReadinessQuery {
    /// Count a worker that stands by as not ready, for a load balancer that sends writes.
    owner: Option<bool>,
}

/// Say whether this worker can do its work.
#[utoipa::path(get, path = "/readyz", tag = "monitor", params(ReadinessQuery), responses(
    (status = OK, description = "It works, or stands by.", body = String),
    (status = BAD_REQUEST, description = "The query makes no sense.", body = crate::http::Failure),
    (status = SERVICE_UNAVAILABLE, description = "It does not; `/monitor` and the log say why.", body = String)))]
pub async fn readiness(
    State(manager): State<Manager>,
    Asked(query): Asked<ReadinessQuery>,
) -> (StatusCode, &'static str) {
    // The cause may name other servers, and this needs no token.
    if manager.unreadiness().is_some() {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready; /monitor and the log say why\n")
    } else if query.owner == Some(true) && !manager.owns_all() {
        (StatusCode::SERVICE_UNAVAILABLE, "standing by\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

/// Give the metrics, in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", tag = "monitor",
    responses((status = OK, description = "The metrics.", body = String)))]
pub async fn metrics(State(manager): State<Manager>) -> Answer {
    let text = manager.run(|it| Ok(it.metrics())).await?;
    Ok(([("content-type", "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
