//! Publishing, and what became of messages.

use crate::{
    http::{
        answer::{Answer, listed},
        events::Posted,
        extract::{Asked, Body, Named, PageQuery, waiting_time},
        guard::BatchSize,
    },
    inspect::{MessageAccount, TagAccount},
    manager::{BufferedView, Cursor, Exchange, JournalLine, Manager},
    message::Outcome,
    partition::MessageRecord,
};
use axum::{
    Extension, Json,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use serde::{Deserialize, Serialize};
use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, schema::AdditionalProperties},
};

/// A larger body is read on a thread of its own, so that other requests go on meanwhile.
const READ_IN_PLACE_BYTES: usize = 64 << 10;

/// The schema of what [`Posted`] reads, which has no type to derive one from.
struct MessageStep;

impl ToSchema for MessageStep {}

impl PartialSchema for MessageStep {
    fn schema() -> RefOr<Schema> {
        let text = |meaning| ObjectBuilder::new().schema_type(utoipa::openapi::Type::String).description(Some(meaning));
        let any = ObjectBuilder::new().schema_type(utoipa::openapi::schema::SchemaType::AnyValue);
        ObjectBuilder::new()
            .property("message", text("The name."))
            .required("message")
            .property("payload", any)
            .property("id", text("A second message with this name and id is a duplicate."))
            .property("key", text("The correlation key of a Camunda subscription."))
            .property("ttl", text("How long it may be buffered, such as PT1H.").pattern(Some("^P")))
            .property("headers", ObjectBuilder::new())
            .property("reply_to", text("Where the reply goes."))
            .property("correlation_id", text("What the reply will bear."))
            .additional_properties(Some(AdditionalProperties::FreeForm(false)))
            .examples([serde_json::json!({"message": "OrderPlaced", "payload": {"order": {"id": 1, "total": 120}}})])
            .into()
    }
}

/// The schema of one step or an array of them.
struct Messages;

impl ToSchema for Messages {}

impl PartialSchema for Messages {
    fn schema() -> RefOr<Schema> {
        let batch = utoipa::openapi::ArrayBuilder::new().items(MessageStep::schema());
        OneOfBuilder::new().item(MessageStep::schema()).item(batch).into()
    }
}

/// The public record, as `run --json` prints it.
#[derive(Serialize, ToSchema)]
struct Published {
    /// Always `message`.
    record: &'static str,
    #[serde(flatten)]
    message: MessageRecord,
}

/// A record for a message, or an array of them for a batch.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Records {
    One(Published),
    Batch(Vec<Published>),
}

/// Publish a message, or a batch.
///
/// The answer comes after the commit. A batch is an array or JSON Lines. A CloudEvent, in structured or binary mode,
/// may stand for a message.
#[utoipa::path(post, path = "/messages", tag = "messages", request_body = Messages,
    responses((status = OK, description = "What became of each.", body = Records)))]
pub async fn publish(State(manager): State<Manager>, headers: HeaderMap, body: Body) -> Answer {
    let Posted { inputs, is_batch } = read(&manager, headers, &body).await?;
    let size = is_batch.then_some(Extension(BatchSize(inputs.len() as u32)));
    let mut records =
        manager.publish(inputs).await?.into_iter().map(|message| Published { record: "message", message });
    let one = (!is_batch).then(|| records.next()).flatten();
    Ok((size, Json(one.map_or_else(|| Records::Batch(records.collect()), Records::One))).into_response())
}

async fn read(manager: &Manager, headers: HeaderMap, body: &Body) -> Answer<Posted> {
    if body.bytes.len() <= READ_IN_PLACE_BYTES {
        return Posted::read(&headers, &body.bytes);
    }
    let bytes = body.bytes.clone();
    manager.run(move |_| Ok(Posted::read(&headers, &bytes))).await?
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RequestQuery {
    /// How many seconds to wait for the reply; 30 by default.
    #[param(maximum = 60)]
    wait: Option<u32>,
}

/// Publish a message as a request, and wait for its reply.
#[utoipa::path(post, path = "/requests", tag = "messages", params(RequestQuery), request_body = MessageStep, responses(
    (status = OK, description = "It is answered.", body = Exchange),
    (status = ACCEPTED, description = "It is committed, but has no reply, or none yet.", body = Exchange)))]
pub async fn request(
    State(manager): State<Manager>,
    Asked(query): Asked<RequestQuery>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let input = read(&manager, headers, &body).await?.only()?;
    let exchange = manager.request(input, waiting_time(query.wait, 30)?).await?;
    Ok((if exchange.reply.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(exchange)).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JournalQuery {
    /// Only the entries with this outcome.
    outcome: Option<Outcome>,
    /// The message's name.
    name: Option<String>,
}

/// List the journal, newest first.
#[utoipa::path(get, path = "/messages", tag = "messages", params(JournalQuery, PageQuery),
    responses((status = OK, description = "A page.", body = [JournalLine])))]
pub async fn journal(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(query): Asked<JournalQuery>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    Ok(listed(&uri, manager.run(move |it| it.journal(query.outcome, query.name.as_deref(), page.paging())).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BufferQuery {
    /// Only those that seek this tag, oldest first.
    tag: Option<String>,
}

/// List the buffered messages, the next to expire first.
#[utoipa::path(get, path = "/buffer", tag = "messages", params(BufferQuery, PageQuery),
    responses((status = OK, description = "A page.", body = [BufferedView])))]
pub async fn buffer(
    State(manager): State<Manager>,
    uri: Uri,
    Asked(query): Asked<BufferQuery>,
    Asked(page): Asked<PageQuery>,
) -> Answer {
    Ok(listed(&uri, manager.run(move |it| it.buffer(query.tag.as_deref(), page.paging())).await?))
}

/// Show a buffered message, whole.
#[utoipa::path(get, path = "/buffer/{number}", tag = "messages", params(("number" = u64, Path)),
    responses((status = OK, description = "The message.", body = BufferedView)))]
pub async fn buffered_message(State(manager): State<Manager>, Named(number): Named<u64>) -> Answer<Json<BufferedView>> {
    Ok(Json(manager.run(move |it| it.buffered_message(number)).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IdQuery {
    /// The message's id, or `#` and its internal id.
    #[param(min_length = 1)]
    id: String,
    /// The `Correlay-Next` header of the page before.
    #[param(value_type = Option<String>, pattern = "^[0-9]{1,15}(-[0-9]{1,15}-[0-9]{1,15})?$")]
    after: Option<Cursor>,
}

/// Say why a message did what it did.
///
/// An id whose duplicate window has passed is sought in the journal, 20,000 entries to a page, from the newest down.
/// Such a page may be empty and yet have a next.
#[utoipa::path(get, path = "/why/message", tag = "why", params(IdQuery),
    responses((status = OK, description = "Each message with this id, oldest first.", body = [MessageAccount])))]
pub async fn why_message(State(manager): State<Manager>, uri: Uri, Asked(query): Asked<IdQuery>) -> Answer {
    Ok(listed(&uri, manager.run(move |it| it.seek_message(&query.id, query.after)).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TagQuery {
    /// A tag, exactly as the model gives it.
    tag: String,
}

/// Say who carries a tag, where they wait, and which buffered messages seek it.
#[utoipa::path(get, path = "/why/tag", tag = "why", params(TagQuery),
    responses((status = OK, description = "The account.", body = TagAccount)))]
pub async fn why_tag(State(manager): State<Manager>, Asked(query): Asked<TagQuery>) -> Answer<Json<TagAccount>> {
    Ok(Json(manager.run(move |it| it.why_tag(&query.tag)).await?))
}

/// Say what a message would do now, without sending it.
#[utoipa::path(post, path = "/why/dry-run", tag = "why", request_body = MessageStep,
    responses((status = OK, description = "The account.", body = MessageAccount)))]
pub async fn dry_run(State(manager): State<Manager>, headers: HeaderMap, body: Body) -> Answer<Json<MessageAccount>> {
    let input = read(&manager, headers, &body).await?.only()?;
    Ok(Json(manager.run(move |it| it.dry_run(&input)).await?))
}
