use super::{MODEL, accounts::Accounts};
use crate::support::{Certificate, Port, Rabbit, System, Worker, redis_url};

const PASSWORD: &str = "s3cret-Pa55";

#[test]
fn rabbitmq_is_reached_over_tls_with_credentials_which_no_log_shows() {
    let (certificate, port) = (Certificate::issue(), Port::free());
    let rabbit = Rabbit::with_config(&format!(
        "default_user = app\ndefault_pass = {PASSWORD}\nlisteners.ssl.1 = 127.0.0.1:{port}\n\
         ssl_options.certfile = {}\nssl_options.keyfile = {}\nssl_options.verify = verify_none",
        certificate.certificate.display(),
        certificate.key.display()
    ));
    let system = System::on(rabbit.url().replace("guest:guest", &format!("app:{PASSWORD}")), redis_url());
    let worker = |password: &str, authority: &std::path::Path| {
        let url = format!("amqps://app:{password}@localhost:{port}/%2f");
        let environment = [
            ("CORRELAY_AMQP", &*url),
            ("CORRELAY_REDIS", &redis_url()),
            ("CORRELAY_NAMESPACE", &system.namespace),
            ("CORRELAY_LOG", "trace"),
            ("SSL_CERT_FILE", authority.to_str().unwrap()),
        ];
        Worker::spawn([MODEL, "--start-timeout", "PT0S"], &environment)
    };

    let stranger = Certificate::issue();
    let wrong = format!("{PASSWORD}-not");
    for (password, trusted, cause) in [(&*wrong, &certificate, "refuses `app`"), (PASSWORD, &stranger, "certificate")] {
        let mut refused = worker(password, &trusted.authority);
        assert!(!refused.process.wait().success());
        assert!(refused.log().contains(cause) && !refused.log().contains(PASSWORD), "{}", refused.log());
    }

    let mut worker = worker(PASSWORD, &certificate.authority);
    worker.await_log("connected to the broker");
    let mut accounts = Accounts::open(&system, 3);
    accounts.send(&system, 30);
    accounts.audit(&system);
    drop(rabbit);
    worker.await_log("trying again until it works");
    assert!(!worker.log().contains(PASSWORD), "{}", worker.log());
}
