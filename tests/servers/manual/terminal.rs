//! A reader's terminal: a copy of `examples/`, and servers of ours wherever a page names those on `localhost`.

use super::ROOT;
use crate::{
    rabbitmq::existing_traffic,
    support::{
        Port, Postgres, Process, Rabbit, Redis, Scratch, System, amqp_url, correlay, eventually, example_workers,
    },
};
use std::{cell::LazyCell, env, fs, path::Path, process::Command};

/// Makes clients exit with an error when their server answers with one.
const STRICT_CLIENTS: &str = r#"
    curl() { command curl --silent --show-error --fail-with-body "$@"; }
    psql() { command psql --set ON_ERROR_STOP=1 "$@"; }
    redis-cli() { command redis-cli -e -u "$REDIS" "$@"; }
"#;

pub struct Terminal {
    /// `correlay serve`, which runs until the page starts another.
    server: Option<Process>,
    /// The `cd` and `export` commands so far.
    setting: String,
    system: System,
    redis: Redis,
    postgres: LazyCell<Postgres>,
    port: Port,
    folder: Scratch,
}

impl Terminal {
    pub fn open() -> Self {
        let (redis, postgres) = (Redis::start(), LazyCell::<Postgres>::new(Postgres::start));
        let (system, port, folder) = (System::on(amqp_url(), redis.url()), Port::free(), Scratch::default());
        let terminal = Self { server: None, setting: String::new(), system, redis, postgres, port, folder };
        let untracked = "--exclude=.venv --exclude=node_modules --exclude=drop --exclude=correlay-data";
        let copy = format!(r#"tar -C "$ROOT" {untracked} -cf - examples | tar -xf -"#);
        assert!(terminal.shell(&copy).env("ROOT", ROOT).status().unwrap().success());
        terminal
    }

    pub fn save(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), self.localise(text)).unwrap();
    }

    pub fn run(&mut self, written: &str, prints: &[String]) {
        let command = self.localise(written);
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["cd" | "export", ..] => self.setting += &format!("{command}\n"),
            ["correlay", "serve", ..] => self.serve(command.trim_end_matches('&')),
            _ => self.complete(&command, prints),
        }
    }

    fn serve(&mut self, command: &str) {
        if let Some(mut earlier) = self.server.take() {
            earlier.signal("TERM");
            assert!(earlier.wait().success());
        }
        if command.contains("--drain") {
            return self.complete(command, &[]);
        }
        let mut shell = self.shell(&format!("exec {command}"));
        if command.contains(existing_traffic::EXAMPLE) {
            existing_traffic::declare_example(&self.system);
            shell.envs(existing_traffic::names(&self.system));
        }
        let server = self.server.insert(Process::spawn(&mut shell, self.folder.join("serve.log")));
        let has_broker = command.contains("--amqp") || self.setting.contains("CORRELAY_AMQP");
        server.until("it serves", |server| {
            server.log().contains("listening on") && (!has_broker || server.log().contains("connected to the broker"))
        });
    }

    /// What was published may still be on its way, so a command whose output is known runs until it gives that.
    fn complete(&self, command: &str, prints: &[String]) {
        let mut last = String::new();
        eventually(&format!("`{command}` prints {prints:?}"), || {
            let output = self.shell(command).output().unwrap();
            let printed = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
            assert!(output.status.success() || !prints.is_empty(), "`{command}` failed:\n{printed}");
            if printed != last {
                println!("{printed:.1000}");
            }
            last = printed;
            // To Redis a wrong key is no error.
            let found_nothing = command.starts_with("redis-cli") && ["", "0"].contains(&last.trim());
            output.status.success() && !found_nothing && prints.iter().all(|part| last.contains(part))
        });
    }

    fn shell(&self, command: &str) -> Command {
        let mut shell = Command::new("bash");
        shell.current_dir(&*self.folder).env_clear().envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        let mut programs = vec![Path::new(correlay().get_program()).with_file_name("")];
        if command.starts_with("rabbitmqctl") {
            let control = Rabbit::shared().control_command();
            shell.envs(env::vars_os()).envs(control.get_envs().filter_map(|(name, value)| Some((name, value?))));
            programs.push(Path::new(control.get_program()).with_file_name(""));
        }
        programs.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        shell.env("PATH", env::join_paths(programs).unwrap()).env("REDIS", self.redis.url());
        shell.env("CORRELAY_LISTEN", format!("127.0.0.1:{}", self.port));
        shell.env("CORRELAY_NAMESPACE", &self.system.namespace);
        shell.args(["--norc", "-ec", &[STRICT_CLIENTS, &self.setting, command].concat()]);
        shell
    }

    fn localise(&self, written: &str) -> String {
        let namespace = &self.system.namespace;
        let ours: [(&str, &dyn Fn() -> String); 7] = [
            ("amqp://localhost", &amqp_url),
            ("redis://localhost", &|| self.redis.url()),
            ("postgres://shop:secret@localhost/shop", &|| self.postgres.url()),
            ("localhost:7411", &|| format!("127.0.0.1:{}", self.port)),
            ("{correlay:", &|| format!("{{{namespace}:")),
            ("\"correlay.", &|| format!("\"{namespace}.")),
            ("venv/bin/python", &|| example_workers().join("python/.venv/bin/python").display().to_string()),
        ];
        let rest = ours.iter().fold(written.to_owned(), |text, (theirs, _)| text.replace(theirs, ""));
        let names_another = ["://", "localhost", "127.0.0.1"].iter().any(|address| rest.contains(address));
        assert!(!names_another, "this would reach a server that is not the test's own: {written}");
        let used = ours.iter().filter(|(theirs, _)| written.contains(theirs));
        let text = used.fold(written.to_owned(), |text, (theirs, ours)| text.replace(theirs, &ours()));
        // A benchmark is run, but small.
        let sizes = regex::Regex::new(r" --(count|waiting) \d+").unwrap();
        sizes.replace_all(&text, "").replace("correlay bench", "correlay bench --count 10")
    }
}
