//! Where the broker is.

use lapin::uri::{AMQPScheme, AMQPUri};
use std::{fmt, sync::Arc};

/// Seconds. A frozen worker keeps the inbox for two or three times as long.
const HEARTBEAT: u16 = 5;

/// The nodes of one broker. It prints without passwords.
#[derive(Clone)]
pub struct Address(Arc<[AMQPUri]>);

impl Address {
    /// Reads URLs that are separated by commas. An error never repeats them, since they may hold a password.
    pub fn parse(urls: &str) -> Result<Self, String> {
        // A comma may also stand in a password, but there no scheme follows it.
        let mut starts: Vec<usize> = urls.match_indices(',').map(|(comma, _)| comma + 1).collect();
        starts.retain(|start| ["amqp://", "amqps://"].iter().any(|url| urls[*start..].trim_start().starts_with(url)));
        let ends = starts.iter().map(|start| start - 1).chain([urls.len()]);
        [0].iter()
            .chain(&starts)
            .zip(ends)
            .map(|(start, end)| node(&urls[*start..end]))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub(super) fn nodes(&self) -> &[AMQPUri] {
        &self.0
    }
}

fn node(url: &str) -> Result<AMQPUri, String> {
    const FORM: &str =
        "write amqp://USER:PASSWORD@HOST:5672/VHOST (amqps:// for TLS), with reserved characters escaped";
    let mut node: AMQPUri = url.parse().map_err(|_| format!("the RabbitMQ URL cannot be read: {FORM}"))?;
    // What follows an unescaped `/` in a password would be taken for the virtual host, and printed.
    if url.splitn(4, '/').nth(3).is_some_and(|path| path.contains('@')) {
        return Err(format!("the RabbitMQ URL has an `@` after its host: {FORM}"));
    }
    // By the standard a bare `/` names the empty virtual host, which nobody has and nobody means.
    if node.vhost.is_empty() {
        node.vhost = "/".into();
    }
    node.query.heartbeat.get_or_insert(HEARTBEAT);
    Ok(node)
}

pub(super) fn describe(node: &AMQPUri) -> String {
    let scheme = if node.scheme == AMQPScheme::AMQPS { "amqps" } else { "amqp" };
    let vhost = if node.vhost == "/" { String::new() } else { format!("/{}", node.vhost) };
    format!("{scheme}://{}:{}{vhost}", node.authority.host, node.authority.port)
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(describe).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_nodes_are_read_and_printed_without_passwords() {
        let address = Address::parse("amqp://app:se,cret@one/, amqps://app:secret@two/shop").unwrap();
        assert_eq!(address.to_string(), "amqp://one:5672,amqps://two:5671/shop");
        assert_eq!(address.nodes()[0].authority.userinfo.password, "se,cret");
    }

    #[test]
    fn an_error_does_not_repeat_the_url() {
        for url in ["http://app:secret@host", "app:secret@host", "amqp://app:12/secret@host", "amqp://app:secret@h:x"] {
            assert!(!Address::parse(url).err().expect(url).contains("secret"), "{url}");
        }
    }
}
