//! The handlers. Each one's path and method stand once, in its annotation.

mod dead;
mod instances;
mod messages;
mod monitor;
mod processes;
mod queues;

use super::Api;
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn all() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(messages::publish, messages::journal))
        .routes(routes!(messages::request))
        .routes(routes!(messages::buffer))
        .routes(routes!(messages::buffered_message))
        .routes(routes!(messages::why_message))
        .routes(routes!(messages::why_tag))
        .routes(routes!(messages::dry_run))
        .routes(routes!(processes::processes))
        .routes(routes!(processes::process))
        .routes(routes!(processes::start))
        .routes(routes!(processes::deploy))
        .routes(routes!(instances::instances))
        .routes(routes!(instances::instance))
        .routes(routes!(instances::history))
        .routes(routes!(instances::act_on_one))
        .routes(routes!(instances::act_on_many))
        .routes(routes!(dead::dead_messages))
        .routes(routes!(dead::dead_message, dead::drop_dead))
        .routes(routes!(dead::retry_dead))
        .routes(routes!(dead::retry_all_dead))
        .routes(routes!(dead::drop_all_dead))
        .routes(routes!(queues::jobs))
        .routes(routes!(queues::fetch_jobs))
        .routes(routes!(queues::answer_job))
        .routes(routes!(queues::sent))
        .routes(routes!(monitor::status))
        .routes(routes!(monitor::holds))
        .routes(routes!(monitor::schedule))
        .routes(routes!(monitor::switch_intake))
        .routes(routes!(monitor::switch_scheduler))
        .routes(routes!(monitor::health))
        .routes(routes!(monitor::readiness))
        .routes(routes!(monitor::metrics))
}
