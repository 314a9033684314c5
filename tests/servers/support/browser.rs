use super::{Port, Process, Scratch, eventually_some};
use serde_json::{Value, json};
use std::{os::unix::fs::MetadataExt, process::Command};

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Headless Chromium, driven through `chromedriver`. It finds things by the words that a person sees.
pub struct Browser {
    session: String,
    _driver: Process,
    _port: Port,
    _profile: Scratch,
}

impl Browser {
    pub fn start() -> Self {
        let (profile, port) = (Scratch::default(), Port::free());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).env("TMPDIR", &*profile);
        let mut driver = Process::spawn(&mut command, profile.join("driver.log"));
        driver.until("chromedriver listens", |_| port.is_open());

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900";
        let mut flags: Vec<String> = flags.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", profile.join("profile").display()));
        // Chromium refuses to run as root with its sandbox.
        flags.extend((profile.metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut programs = ["chromium", "chromium-browser", "google-chrome"].into_iter();
        let binary = programs
            .find_map(|name| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file()))
            .expect("Chromium is on the PATH; tests/run installs it");

        let wanted = json!({"goog:chromeOptions": {"binary": binary, "args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let session = post(&sessions, json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let session = format!("{sessions}/{}", session["sessionId"].as_str().unwrap());
        Self { session, _driver: driver, _port: port, _profile: profile }
    }

    fn ask(&self, command: &str, body: Value) -> Result<Value, Value> {
        post(&format!("{}/{command}", self.session), body)
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.ask("url", json!({"url": url})).unwrap();
    }

    #[track_caller]
    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.ask("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics})).unwrap();
    }

    /// The value of a JavaScript expression, or null while a page is being left.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.ask("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    /// What the page shows, with single spaces.
    pub fn text(&self) -> String {
        let text = self.evaluate(r"document.readyState === 'complete' && document.body.innerText.replace(/\s+/g, ' ')");
        text.as_str().unwrap_or_default().into()
    }

    /// Waits until the page shows these words.
    #[track_caller]
    pub fn sees(&self, words: &str) {
        eventually_some(&format!("the page shows {words:?}"), || self.text().contains(words).then_some(()));
    }

    /// Clicks the first link, button or summary in the page that has these words.
    #[track_caller]
    pub fn click(&self, words: &str) {
        self.on(&format!("(//a|//button|//summary)[normalize-space()='{words}'][not(ancestor::details[not(@open)]) or self::summary]"), "click", json!({}));
    }

    /// Replaces the text of the field with this name. A line feed at the end presses Enter.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        let field = format!("(//input|//textarea)[@name='{name}' and not(@type='hidden')]");
        self.on(&field, "clear", json!({}));
        self.on(&field, "value", json!({"text": text}));
    }

    /// Types into whatever has the focus.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.ask("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Script errors, violations of the security policy and failed requests since the last call.
    pub fn errors(&self) -> Value {
        self.ask("se/log", json!({"type": "browser"})).unwrap()
    }

    /// Acts on the first match that can be seen. A live region may replace it meanwhile, so this tries until it works.
    #[track_caller]
    fn on(&self, xpath: &str, command: &str, body: Value) {
        eventually_some(&format!("{xpath} takes a {command}"), || {
            let found = self.ask("elements", json!({"using": "xpath", "value": xpath})).ok()?;
            let mut ids = found.as_array()?.iter().filter_map(|element| element[ELEMENT].as_str());
            ids.find_map(|id| self.ask(&format!("element/{id}/{command}"), body.clone()).ok())
        });
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the page\n{}", self.text());
        }
    }
}

fn post(url: &str, body: Value) -> Result<Value, Value> {
    let request = ureq::post(url).config().http_status_as_error(false).proxy(None).build();
    let mut response = request.send(body.to_string()).map_err(|error| error.to_string())?;
    let text = response.body_mut().read_to_string().map_err(|error| error.to_string())?;
    let value = serde_json::from_str::<Value>(&text).map_err(|error| error.to_string())?["value"].take();
    if response.status().is_success() { Ok(value) } else { Err(value) }
}
