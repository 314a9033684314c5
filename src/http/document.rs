//! What the OpenAPI document says of every route alike, and what holds requests to it.

use super::{Failure, extract::BODY_PATIENCE, guard::OPEN_PATHS};
use crate::files::suggestion;
use axum::{
    body::{HttpBody, to_bytes},
    extract::{MatchedPath, Request, State},
    http::Method,
    middleware::Next,
    response::{IntoResponse, Response},
};
use std::sync::Arc;
use tokio::time::timeout;
use utoipa::{
    OpenApi as _,
    openapi::{
        Content, OpenApi, Ref, RefOr, ResponseBuilder,
        path::{Operation, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

/// Schemas that only parameters and failures refer to, which the routes do not bring along.
#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Correlay",
        description = "Publish messages, see what waits and why, and mend it. A list is a JSON array; while there is \
                       more, its `Link` header leads to the next page.",
    ),
    components(schemas(Failure))
)]
struct Frame;

const FAILURES: [(&str, &str); 8] = [
    ("400", "The request makes no sense."),
    ("401", "The token is missing or wrong."),
    ("403", "The request comes from another site's page, or names another host."),
    ("404", "What it names does not exist."),
    ("409", "It cannot be done as things stand."),
    ("413", "The body or the batch is past its limit."),
    ("429", "Too much is asked, or intake is paused. Nothing was done; try again after `Retry-After`."),
    ("503", "This worker stands by, is stopping, or cannot reach its store."),
];

pub(super) fn complete(routes: OpenApi) -> OpenApi {
    let mut document = Frame::openapi().merge_from(routes);
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    let guarded = document.paths.paths.iter_mut().filter(|(path, _)| !OPEN_PATHS.contains(&path.as_str()));
    for operation in guarded.flat_map(|(_, item)| [&mut item.get, &mut item.post, &mut item.delete]).flatten() {
        // A server on loopback may have no token.
        operation.security = Some(vec![SecurityRequirement::new("token", [""; 0]), SecurityRequirement::default()]);
        for (status, meaning) in FAILURES {
            let content = Content::new(Some(Ref::from_schema_name("Failure")));
            let response = ResponseBuilder::new().description(meaning).content("application/json", content);
            operation.responses.responses.entry(status.into()).or_insert(response.into());
        }
    }
    document
}

/// A misspelt filter must not widen a list, and far less an order.
pub(super) async fn refuse_unknown_parameters(
    State(document): State<Arc<OpenApi>>,
    request: Request,
    next: Next,
) -> Response {
    match request.uri().query().and_then(|query| unknown_parameter(&document, &request, query)) {
        Some(problem) => Failure::invalid(problem).into_response(),
        None => next.run(request).await,
    }
}

/// Clients send `{}` or `null` with a POST that takes nothing. Left unread, that would end their connection.
pub(super) async fn skip_needless_body(
    State(document): State<Arc<OpenApi>>,
    mut request: Request,
    next: Next,
) -> Response {
    const MOST_BYTES: usize = 64 << 10;
    if !request.body().is_end_stream() && operation(&document, &request).is_some_and(|it| it.request_body.is_none()) {
        let _ = timeout(BODY_PATIENCE, to_bytes(std::mem::take(request.body_mut()), MOST_BYTES)).await;
    }
    next.run(request).await
}

fn operation<'a>(document: &'a OpenApi, request: &Request) -> Option<&'a Operation> {
    let item = document.paths.paths.get(request.extensions().get::<MatchedPath>()?.as_str())?;
    match *request.method() {
        Method::POST => item.post.as_ref(),
        Method::DELETE => item.delete.as_ref(),
        _ => item.get.as_ref(),
    }
}

fn unknown_parameter(document: &OpenApi, request: &Request, query: &str) -> Option<String> {
    let in_query = operation(document, request)?.parameters.iter().flatten().filter_map(|parameter| match parameter {
        RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter.name.as_str()),
        _ => None,
    });
    let known: Vec<&str> = in_query.collect();
    let given: Vec<(String, String)> = serde_urlencoded::from_str(query).ok()?;
    let (name, _) = given.iter().find(|(name, _)| !known.contains(&name.as_str()))?;
    Some(match known.is_empty() {
        true => format!("this takes no parameters, but there is `{name}`"),
        false => format!("there is no parameter `{name}`; {}", suggestion(name, &known)),
    })
}
