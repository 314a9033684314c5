//! Times the HTTP API of a server that has no broker and syncs every commit.
//!
//!     cargo bench --bench http -- publish|lists [COUNT] [redis]
//!
//! `CORRELAY_TEST_BINARY` picks the binary; with it, `--profile dev` spares the optimised build.
//! The model is `examples/order`. Every message has an id, and orders are paid in another order than they are placed.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/servers/support/mod.rs"]
mod support;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    thread,
    time::Instant,
};
use support::{Redis, Worker};

const BATCH: usize = 1000;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let count = |default| arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(default);
    if !has("lists") {
        publish("one to a request, 64 connections", count(100_000) / 4, 1, 64, has("redis"));
        publish("1,000 to a request, 4 connections", count(100_000), BATCH, 4, has("redis"));
    }
    if !has("publish") {
        lists(count(1_000_000), has("redis"));
    }
}

struct Server {
    worker: Worker,
    _redis: Option<Redis>,
}

impl Server {
    fn start(on_redis: bool) -> Self {
        let redis = on_redis.then(Redis::start);
        let store = redis.iter().flat_map(|redis| ["--redis".into(), redis.url()]);
        Self { worker: Worker::serve(["examples/order".to_owned()].into_iter().chain(store)), _redis: redis }
    }

    fn connect(&self) -> Connection {
        let stream = TcpStream::connect(self.worker.url("").trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Connection(BufReader::with_capacity(1 << 16, stream))
    }

    /// Sends the steps, each of which must get `outcome`, and gives the seconds that it took.
    fn send(&self, steps: &[String], batch: usize, connections: usize, outcome: &str) -> f64 {
        let body = |steps: &[String]| if batch == 1 { steps.concat() } else { format!("[{}]", steps.join(",")) };
        let requests: Vec<String> =
            steps.chunks(batch).map(|steps| request("POST", "/messages", &body(steps))).collect();
        let began = Instant::now();
        let answers: Vec<Vec<String>> = thread::scope(|scope| {
            let sender = |first| {
                let (mut connection, own) = (self.connect(), requests.iter().skip(first).step_by(connections));
                scope.spawn(move || own.map(|request| connection.exchange(request)).collect())
            };
            Vec::from_iter((0..connections).map(sender)).into_iter().map(|sender| sender.join().unwrap()).collect()
        });
        let seconds = began.elapsed().as_secs_f64();
        assert_eq!(answers.iter().flatten().map(|answer| answer.matches(outcome).count()).sum::<usize>(), steps.len());
        seconds
    }
}

/// A client that does as little as it can, since it shares the processors with the server.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn exchange(&mut self, request: &str) -> String {
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        let (mut line, mut length) = (String::new(), 0);
        self.0.read_line(&mut line).unwrap();
        assert!(line.starts_with("HTTP/1.1 200"), "{line}");
        while line != "\r\n" {
            line.clear();
            assert!(self.0.read_line(&mut line).unwrap() > 0);
            length = line.strip_prefix("content-length: ").map_or(length, |digits| digits.trim_end().parse().unwrap());
        }
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }
}

fn request(method: &str, path: &str, body: &str) -> String {
    format!("{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn order(n: usize) -> String {
    format!(r#"{{"message":"OrderPlaced","id":"order-{n}","payload":{{"order":{{"id":{n},"total":120}}}}}}"#)
}

fn payment(n: usize) -> String {
    format!(
        r#"{{"message":"PaymentReceived","id":"pay-{n}","payload":{{"OrderID":{n},"amount":120,"status":"settled"}}}}"#
    )
}

/// An order starts an instance with a timer; its payment passes three filters, clears the timer and offers a job.
fn publish(title: &str, count: usize, batch: usize, connections: usize, on_redis: bool) {
    let server = Server::start(on_redis);
    let mut numbers = Vec::from_iter(0..count);
    let starting = server.send(&Vec::from_iter(numbers.iter().copied().map(order)), batch, connections, "started");
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    let resuming = server.send(&Vec::from_iter(numbers.into_iter().map(payment)), batch, connections, "delivered");
    let [starting, resuming, both] = [starting, resuming, (starting + resuming) / 2.0].map(|time| count as f64 / time);
    println!("{title}: {both:.0} messages a second ({starting:.0} that start, {resuming:.0} that resume)");
}

/// Times the same requests on a small server and a large one, by turns.
fn lists(count: usize, on_redis: bool) {
    let servers = [1000, count].map(|count| {
        let server = Server::start(on_redis);
        let tenth = || 0..(count / 10).max(200);
        server.send(&Vec::from_iter((0..count).map(order)), BATCH, 4, "started");
        server.send(&Vec::from_iter(tenth().map(payment)), BATCH, 4, "delivered");
        server.send(&Vec::from_iter(tenth().map(|n| payment(count + n))), BATCH, 4, "buffered");
        server.send(&Vec::from_iter(tenth().map(|_| r#"{"message":"Unheard"}"#.into())), BATCH, 4, "dead");
        (server, count)
    });
    println!("{:<52} {:>9} {:>9}  ratio", "median µs, with so many instances", 1000, count);
    let mut random = fastrand::Rng::with_seed(1);
    for path in [
        "/instances?tag=Order+{n}",
        "/instances?after={n}",
        "/instances?process=order&state=active",
        "/instances?waiting=await_payment&after={n}",
        "/schedule",
        "/buffer",
        "/dead",
        "/jobs",
        "/messages",
        "/why/tag?tag=Order+{n}",
        "/monitor",
        "/metrics",
        "/ui/",
        "/ui/search?q=Order+{n}",
        "/ui/search?q=none&journal=yes",
        "/ui/processes/order",
        "/ui/instances?process=order&waiting=await_payment",
        "/ui/instances/{n}",
        "/ui/messages",
        "/ui/buffer",
        "/ui/dead",
        "/ui/schedule",
    ] {
        let mut sides = servers.each_ref().map(|(server, count)| (server.connect(), *count, Vec::new()));
        for _ in 0..101 {
            for (connection, count, times) in &mut sides {
                let request = request("GET", &path.replace("{n}", &random.usize(1..*count - 200).to_string()), "");
                let began = Instant::now();
                assert_ne!(connection.exchange(&request), "[]", "{path}");
                times.push(began.elapsed().as_micros());
            }
        }
        let [small, large] = sides.map(|(.., mut times)| *times.select_nth_unstable(50).1);
        println!("{path:<52} {small:>9} {large:>9}  {:.2}", large as f64 / small as f64);
    }
}
