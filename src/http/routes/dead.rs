//! Dead messages.

use crate::{
    http::{
        answer::{Answer, listed},
        extract::{Asked, BulkQuery, Named, PageQuery},
    },
    manager::{DeadFilter, DeadView, Done, Manager},
    partition::MessageRecord,
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, Uri},
    response::IntoResponse,
};

/// List dead messages, oldest first.
#[utoipa::path(get, path = "/dead", tag = "dead", params(DeadFilter, PageQuery),
    responses((status = OK, description = "A page.", body = [DeadView])))]
pub async fn dead_messages(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(filter): Asked<DeadFilter>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    Ok(listed(&uri, manager.run(move |it| it.dead(&filter, page.paging())).await?))
}

/// Show a dead message, whole.
#[utoipa::path(get, path = "/dead/{number}", tag = "dead", params(("number" = u64, Path)),
    responses((status = OK, description = "The message.", body = DeadView)))]
pub async fn dead_message(State(manager): State<Manager>, Named(number): Named<u64>) -> Answer<Json<DeadView>> {
    Ok(Json(manager.run(move |it| it.dead_message(number)).await?))
}

/// Take a dead message off the list.
#[utoipa::path(delete, path = "/dead/{number}", tag = "dead", params(("number" = u64, Path)),
    responses((status = NO_CONTENT, description = "It is gone.")))]
pub async fn drop_dead(State(manager): State<Manager>, Named(number): Named<u64>) -> Answer<StatusCode> {
    manager.run(move |it| it.drop_dead(number)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a dead message through correlation again.
#[utoipa::path(post, path = "/dead/{number}/retry", tag = "dead", params(("number" = u64, Path)), responses(
    (status = OK, description = "What became of it this time.", body = MessageRecord),
    (status = ACCEPTED, description = "It is published again, or is on its way to very many receivers.")))]
pub async fn retry_dead(State(manager): State<Manager>, Named(number): Named<u64>) -> Answer {
    let record = manager.run(move |it| it.retry_dead(number)).await?;
    Ok(record.map_or(StatusCode::ACCEPTED.into_response(), |record| Json(record).into_response()))
}

/// Retry the dead messages that pass a filter.
///
/// It leaves out `possible-duplicate` unless the filter names that reason. One request takes 10,000 at most. While the
/// answer has a `next`, repeat the request with that as `after`.
#[utoipa::path(post, path = "/dead/retry", tag = "dead", params(DeadFilter, BulkQuery),
    responses((status = OK, description = "How far it has got.", body = Done)))]
pub async fn retry_all_dead(
    State(manager): State<Manager>,
    Asked(filter): Asked<DeadFilter>,
    Asked(bulk): Asked<BulkQuery>,
) -> Answer<Json<Done>> {
    let after = bulk.after(&filter)?;
    Ok(Json(manager.run(move |it| it.retry_all_dead(&filter, after)).await?))
}

/// Drop the dead messages that pass a filter.
///
/// One request takes 10,000 at most. While the answer has a `next`, repeat the request with that as `after`.
#[utoipa::path(post, path = "/dead/drop", tag = "dead", params(DeadFilter, BulkQuery),
    responses((status = OK, description = "How far it has got.", body = Done)))]
pub async fn drop_all_dead(
    State(manager): State<Manager>,
    Asked(filter): Asked<DeadFilter>,
    Asked(bulk): Asked<BulkQuery>,
) -> Answer<Json<Done>> {
    let after = bulk.after(&filter)?;
    Ok(Json(manager.run(move |it| it.drop_all_dead(&filter, after)).await?))
}
