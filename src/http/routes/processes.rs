//! Deploying processes, looking at them, and starting them.

use crate::{
    feel,
    files::SourceFile,
    http::{
        Failure,
        answer::Answer,
        extract::{Asked, Body, Named},
        guard::text,
    },
    manager::{InstanceDetail, Manager, ProcessDetail, ProcessView},
    message::TRACE_HEADER,
    partition::Deployed,
};
use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

/// List the processes, with their counts.
#[utoipa::path(get, path = "/processes", tag = "processes",
    responses((status = OK, description = "All of them.", body = [ProcessView])))]
pub async fn processes(State(manager): State<Manager>) -> Answer<Json<Vec<ProcessView>>> {
    Ok(Json(manager.run(Manager::processes).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct VersionQuery {
    /// The version whose elements are shown; the newest by default.
    version: Option<u32>,
}

/// Show a process, with the counts at each of its elements.
#[utoipa::path(get, path = "/processes/{process}", tag = "processes", params(("process" = String, Path), VersionQuery),
    responses((status = OK, description = "The process.", body = ProcessDetail)))]
pub async fn process(
    State(manager): State<Manager>,
    Named(id): Named<String>,
    Asked(query): Asked<VersionQuery>,
) -> Answer<Json<ProcessDetail>> {
    Ok(Json(manager.run(move |it| it.process(&id, query.version)).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    #[schema(value_type = Option<Object>)]
    variables: Option<feel::Json>,
    /// A second start with this id is refused as a duplicate, so it is safe to try again.
    id: Option<String>,
}

/// Start an instance at the process's plain start event.
#[utoipa::path(post, path = "/processes/{process}/instances", tag = "processes", params(("process" = String, Path)),
    request_body = Option<Start>,
    responses((status = CREATED, description = "The instance, once it has come to rest.", body = InstanceDetail)))]
pub async fn start(
    State(manager): State<Manager>,
    Named(process): Named<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer<(StatusCode, Json<InstanceDetail>)> {
    let Start { variables, id } = body.json()?;
    let variables = super::instances::checked(variables)?.unwrap_or_else(feel::Json::empty_object);
    let instance = manager.start(&process, variables, id.as_deref(), text(&headers, TRACE_HEADER)).await?;
    Ok((StatusCode::CREATED, Json(instance)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Deployment {
    #[schema(min_items = 1)]
    files: Vec<File>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct File {
    /// A name that ends in `.rules.yaml` is a rule file; any other is a model.
    name: String,
    text: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileQuery {
    /// With this, the body is one file as it is saved, and this is its name.
    file: Option<String>,
}

/// Deploy models and rule files: all of them, or none.
#[utoipa::path(post, path = "/deployments", tag = "processes", params(FileQuery), request_body = Deployment,
    responses((status = OK, description = "Each process of the files.", body = [Deployed])))]
pub async fn deploy(
    State(manager): State<Manager>,
    Asked(query): Asked<FileQuery>,
    body: Body,
) -> Answer<Json<Vec<Deployed>>> {
    let files: Result<Vec<_>, _> = match query.file {
        Some(name) => SourceFile::from_bytes(name, &body.bytes).map(|file| vec![file]),
        None => {
            // The text is decoded already. The mark says so, whatever encoding its XML declaration names.
            let marked = |text: &str| format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
            let files = body.json::<Deployment>().map_err(|failure| {
                Failure::invalid(format!("{}; to send one file as it is, add ?file=NAME", failure.error))
            });
            files?
                .files
                .into_iter()
                .map(|file| SourceFile::from_bytes(file.name, marked(&file.text).as_bytes()))
                .collect()
        }
    };
    let files = files.map_err(|error| Failure::invalid(error.to_string()))?;
    Ok(Json(manager.run(move |it| it.deploy(files)).await?))
}
