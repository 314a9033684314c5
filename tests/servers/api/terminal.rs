//! Commands that run on, that draw on a terminal, or that reach the server another way.

use super::{Desk, MODELS, assert_contains, close, send};
use crate::support::{Certificate, Process, Scratch, correlay};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::json;
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::{Command, Stdio},
    sync::Arc,
    thread,
};

on_both_stores!(sent_messages_are_followed_as_they_come, long_work_shows_its_progress_on_a_terminal_alone);

fn sent_messages_are_followed_as_they_come(desk: Desk) {
    desk.open_all(1..=3, json!(false));
    desk.publish(close(1));
    let (folder, mut follow) = (Scratch::default(), correlay());
    follow.args(["sent", "--follow", "--name", "Closed", "--server", &desk.worker.url("")]);
    let mut follower = Process::spawn(&mut follow, folder.join("sent.log"));
    for n in 1..=3 {
        desk.publish(close(n));
        follower.until("it is printed", |it| it.log().contains(&format!(r#"Closed  {{"n":{n}}}"#)));
    }
    assert_eq!(follower.log().lines().count(), 3);
}

fn long_work_shows_its_progress_on_a_terminal_alone(desk: Desk) {
    let on_a_terminal = |words: &[&str]| {
        let mut python = Command::new("python3");
        python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]).arg(correlay().get_program()).args(words);
        python.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("TERM", "xterm");
        let output = python.env("CORRELAY_SERVER", desk.worker.url("")).stdin(Stdio::null()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let folder = Scratch::default();
    let (input, start) = (folder.join("steps.jsonl"), json!({"message": "start.ticket", "payload": {"urgent": false}}));
    fs::write(&input, format!("{start}\n").repeat(3)).unwrap();

    let published = on_a_terminal(&["publish", "--input", input.to_str().unwrap()]);
    ["to go", "3 started"].iter().for_each(|words| assert_contains(&published, words));
    let suspended = on_a_terminal(&["suspend", "--all"]);
    ["so far", "3 instances suspended"].iter().for_each(|words| assert_contains(&suspended, words));
    assert_eq!(desk.says("resume --all", ""), "3 instances resumed\n");
}

#[test]
#[allow(deprecated, reason = "ring is the only provider that is built")]
fn a_server_behind_tls_is_reached_if_its_certificate_is_trusted() {
    let (desk, issued) = (Desk::in_a_file(&[]), Certificate::issue());
    let chain = vec![CertificateDer::from_pem_file(&issued.certificate).unwrap()];
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_file(&issued.key).unwrap()).unwrap());
    let (proxy, behind) = (TcpListener::bind("127.0.0.1:0").unwrap(), desk.worker.url(""));
    let address = format!("https://{}", proxy.local_addr().unwrap());
    thread::spawn(move || {
        for stream in proxy.incoming().take(2) {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut tls = rustls::StreamOwned::new(connection, stream.unwrap());
            let lines = BufReader::new(&mut tls).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let text = send(&format!("{behind}{path}"), "GET", &[], b"").unwrap().text;
            write!(tls, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{text}", text.len()).unwrap();
            tls.flush().unwrap();
        }
    });

    desk.refuses(&format!("processes --server {address}"), "certificate");
    let trusting =
        correlay().args(["processes", "--server", &address]).env("SSL_CERT_FILE", &issued.authority).output();
    assert_contains(&String::from_utf8_lossy(&trusting.unwrap().stdout), "ticket");
}

#[test]
fn when_the_default_port_is_taken_the_log_names_another() {
    // If this fails, another program has taken it for us.
    let _taken = TcpListener::bind("127.0.0.1:7411");
    let (folder, mut serve) = (Scratch::default(), correlay());
    serve.args(["serve", MODELS, "--data"]).arg(folder.join("data"));
    let mut worker = Process::spawn(&mut serve, folder.join("worker.log"));
    worker.until("it listens", |it| it.log().contains("listening on"));
    let log = worker.log();
    let address = log.split_once("with --server ").unwrap().1.split_whitespace().next().unwrap();
    assert!(correlay().args(["status", "--server", address]).output().unwrap().status.success(), "{log}");
}
