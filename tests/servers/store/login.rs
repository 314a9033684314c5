//! URLs, credentials and TLS. No error may show a password.

use super::{SIZES, Writer, at, refusal};
use crate::support::{Certificate, Port, Redis};
use correlay::store::Location;

const SECRET: &str = "s3cret";

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words) && !text.contains(SECRET), "{text}");
}

#[test]
fn a_bad_url_is_explained_without_being_repeated() {
    for (url, words) in [
        (":s3cret@127.0.0.1", "no scheme"),
        ("http://:s3cret@127.0.0.1", "not valid"),
        ("redis://:s3cret", "not valid"),
        ("redis://:s3cret@127.0.0.1:port", "not valid"),
        ("redis://:s3cret@127.0.0.1/first", "not valid"),
        ("redis://user:s3cret/more@127.0.0.1", "percent-encoded"),
        ("redis://127.0.0.1?password=s3cret", "only parameters"),
        ("redis://127.0.0.1?sentinel_password=s3cret", "Sentinel's scheme"),
        ("redis+sentinel://:s3cret@127.0.0.1", "name the service"),
        ("rediss://:s3cret@127.0.0.1?cacert=absent.pem", "`cacert` names cannot be read"),
        ("rediss://:s3cret@127.0.0.1?cert=Cargo.toml", "go together"),
        ("rediss://:s3cret@127.0.0.1?cert=Cargo.toml&key=Cargo.toml", "PEM"),
        ("redis://:s3cret@127.0.0.1?cacert=Cargo.toml", "not one with TLS"),
    ] {
        assert_says(&Location::redis(url, "test", Default::default()).unwrap_err().to_string(), words);
    }
}

#[test]
fn no_failure_to_log_in_shows_the_password() {
    let nobody = Port::free();
    let location = at(&format!("redis://user:{SECRET}@127.0.0.1:{nobody}"));
    assert_says(&format!("{location:?}"), &nobody.to_string());
    assert_says(&location.writer(0).err().unwrap().to_string(), "cannot be reached");
    // The last repeats the arguments of the command that it does not know.
    for config in ["requirepass other", "", "rename-command AUTH ''"] {
        let redis = Redis::with_config(config);
        for user in ["", "user"] {
            let location = at(&format!("redis://{user}:{SECRET}@127.0.0.1:{}", redis.port));
            assert_says(&refusal(&location), "user name or password");
        }
    }
}

#[test]
fn the_documented_rights_are_enough() {
    let rights = include_str!("../../../docs/storage.md").lines().find(|line| line.starts_with("user correlay"));
    let rights = rights.unwrap().replace("PASSWORD", "p@ss/w,rd:%").replace("{correlay:", "{test:");
    let redis = Redis::with_config(&format!("requirepass other\n{rights}"));
    assert_says(&refusal(&at(&redis.url())), "user name or password");
    let location = at(&format!("redis://correlay:p%40ss%2Fw,rd:%25@127.0.0.1:{}/3", redis.port));
    let mut writer = Writer::at(&location);
    SIZES.into_iter().for_each(|size| writer.step(size).unwrap());
    writer.assert_each_step_landed_once();
    assert!(writer.store.owner().unwrap().is_some());
    location.erase(0).unwrap();
}

#[test]
fn tls_checks_the_server_and_can_show_a_client_certificate() {
    let (issued, port) = (Certificate::issue(), Port::free());
    let [authority, certificate, key] =
        [&issued.authority, &issued.certificate, &issued.key].map(|path| path.display());
    let redis = Redis::with_config(&format!(
        "tls-port {port}\ntls-ca-cert-file {authority}\ntls-cert-file {certificate}\ntls-key-file {key}\n\
         user worker on >{SECRET} ~* +@all"
    ));
    let url = format!("rediss://worker:{SECRET}@localhost:{port}");
    assert_says(&refusal(&at(&url)), "?cacert=FILE");
    let stranger = Certificate::issue();
    assert_says(&refusal(&at(&format!("{url}?cacert={}", stranger.authority.display()))), "invalid peer certificate");

    let trusting = at(&format!("{url}?cacert={authority}"));
    assert!(trusting.writer(0).is_err());
    let mut writer = Writer::at(&at(&format!("{url}?cacert={authority}&cert={certificate}&key={key}")));
    SIZES.into_iter().for_each(|size| writer.step(size).unwrap());
    writer.step(20_000).unwrap();
    redis.call::<()>(&["CONFIG", "SET", "tls-auth-clients", "no"]);
    assert_eq!(super::steps(&mut *trusting.reader(0).unwrap()), 3);
}
