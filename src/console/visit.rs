//! From a request to a page's function, and from its result to a response.

use super::{
    Console, MOST_FORM_BYTES, frame, links,
    parts::{empty, prose},
};
use crate::{
    engine::Version,
    http::{Failure, Token},
    manager::{Error, Manager, Overview, Paging, Result},
    partition::Catalog,
};
use axum::{
    Form, RequestExt,
    extract::{Query, RawPathParams, Request, State, rejection::FormRejection},
    http::{Method, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{MethodFilter, MethodRouter, on, post},
};
use maud::{Html, html};
use serde::de::DeserializeOwned;
use std::{fmt::Display, str::FromStr, sync::Arc};

const ROWS: usize = 50;

/// One request, with what every page needs.
pub struct Visit {
    pub console: Arc<Console>,
    pub manager: Manager,
    pub overview: Overview,
    pub catalog: Arc<Catalog>,
    pub asked: Asked,
}

/// What a request says. A field that is left empty counts as absent.
#[derive(Clone)]
pub struct Asked {
    pub path: String,
    /// Those of the query, or of the form that was posted.
    pub fields: Vec<(String, String)>,
    in_path: Vec<(String, String)>,
    is_posted: bool,
    pub has_token: bool,
}

pub enum View {
    Page { title: String, content: Html },
    Redirect(String),
}

impl View {
    pub fn page(title: impl Into<String>, content: Html) -> Result<Self> {
        Ok(Self::Page { title: title.into(), content })
    }
}

/// A route that changes nothing. Forms with long texts post to it.
pub fn page(show: fn(&Visit) -> Result<View>) -> MethodRouter<Arc<Console>> {
    on(MethodFilter::GET.or(MethodFilter::POST), move |State(console), request| answer(console, request, show))
}

/// A route that changes something.
pub fn order(obey: fn(&Visit) -> Result<View>) -> MethodRouter<Arc<Console>> {
    post(move |State(console), request| answer(console, request, obey)).get(async || Redirect::to(links::HOME))
}

async fn answer(console: Arc<Console>, request: Request, show: fn(&Visit) -> Result<View>) -> Response {
    let asked = match Asked::read(request).await {
        Ok(asked) => asked,
        Err(rejection) => return rejection,
    };
    let (manager, kept) = (console.manager.clone(), asked.clone());
    let respond = move |manager: &Manager| {
        let (overview, catalog) = (manager.overview()?, manager.catalog()?);
        let visit = Visit { console, manager: manager.clone(), overview, catalog, asked };
        Ok(match show(&visit) {
            Ok(View::Page { title, content }) => {
                frame::page(&visit.asked, Some(&visit), &title, content).into_response()
            }
            Ok(View::Redirect(address)) => Redirect::to(&address).into_response(),
            Err(error) => failure(&visit.asked, Some(&visit), error),
        })
    };
    manager.run(respond).await.unwrap_or_else(|error| failure(&kept, None, error))
}

fn failure(asked: &Asked, visit: Option<&Visit>, error: Error) -> Response {
    let Failure { status, code, error } = error.into();
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        _ if code == "in-doubt" => "It may have been done",
        _ if asked.is_posted => "That did not work",
        _ => "This cannot be shown",
    };
    let advice =
        html! { (prose(&error)) br; br; a.button href=(links::local(asked.text("back"))) data-back { "Go back" } };
    let content = html! { h1.unseen { (title) } .card { (empty(title, advice)) } };
    (status, frame::page(asked, visit, title, content)).into_response()
}

/// axum's words for a form that is too large name no limit.
fn refuse_form(rejection: FormRejection) -> Response {
    match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            (status, format!("a form may have {} MiB as it is sent; the API takes more", MOST_FORM_BYTES >> 20))
                .into_response()
        }
        _ => rejection.into_response(),
    }
}

impl Asked {
    async fn read(mut request: Request) -> std::result::Result<Self, Response> {
        let (path, is_posted) = (request.uri().path().to_owned(), request.method() == Method::POST);
        let has_token = request.extensions().get::<Token>().is_some();
        let in_path = request.extract_parts::<RawPathParams>().await.map_err(IntoResponse::into_response)?;
        let in_path = in_path.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let mut fields: Vec<(String, String)> = match is_posted {
            true => request.extract::<Form<_>, _>().await.map_err(refuse_form)?.0,
            false => Query::try_from_uri(request.uri()).map_err(IntoResponse::into_response)?.0,
        };
        fields.retain(|(_, value)| !value.trim().is_empty());
        Ok(Self { path, fields, in_path, is_posted, has_token })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.in_path.iter().chain(&self.fields).find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.get(name).map(|text| text.trim().parse()).transpose();
        parsed.map_err(|error| Error::Invalid(format!("`{name}` cannot be {:?}: {error}", self.text(name))))
    }

    /// The instance or message that the request is about.
    pub fn id(&self) -> Result<u64> {
        self.parsed("id")?.ok_or_else(|| Error::Invalid("`id` is missing".into()))
    }

    /// The fields that `T` knows.
    pub fn filter<T: DeserializeOwned>(&self) -> Result<T> {
        let query = serde_urlencoded::to_string(&self.fields).unwrap_or_default();
        serde_urlencoded::from_str(&query).map_err(|error| Error::Invalid(format!("in the address: {error}")))
    }

    pub fn paging(&self) -> Result<Paging> {
        Ok(Paging { after: self.parsed("after")?, limit: Some(ROWS) })
    }

    /// The address of this view, with `changes` to its fields. An empty value takes a field away.
    pub fn address(&self, changes: &[(&str, &str)]) -> String {
        let is_kept = |name: &str| !self.is_posted && name != "notice" && changes.iter().all(|change| change.0 != name);
        let kept = self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|it| is_kept(it.0));
        links::with(&self.path, &Vec::from_iter(kept.chain(changes.iter().copied())))
    }
}

impl Visit {
    /// By default the newest.
    pub fn version(&self, process: &str, number: Option<u32>) -> Option<&Arc<Version>> {
        number
            .map_or_else(|| self.catalog.versions.newest(process), |number| self.catalog.versions.get(process, number))
    }

    /// What the diagram calls an element, or else its id.
    pub fn element_name<'a>(&'a self, process: &str, version: Option<u32>, element: &'a str) -> &'a str {
        let process = self.version(process, version).map(|version| &version.process);
        process.and_then(|process| process.element(process.find(element)?).name.as_deref()).unwrap_or(element)
    }

    pub fn process_name<'a>(&'a self, process: &'a str) -> &'a str {
        self.version(process, None).and_then(|version| version.process.name.as_deref()).unwrap_or(process)
    }
}
