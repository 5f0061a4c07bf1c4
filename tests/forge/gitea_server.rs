//! One real Gitea for all the tests, on loopback. It ends when they do.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::http::{Request, Response};
use crate::lab::{Lab, eventually, quote};

/// It prints a token for each user and a weak one, and serves until its input ends.
const START: &str = r#"
home=$(mktemp -d); trap 'kill $server; wait; rm -rf "$home"' EXIT
export HOME=$home GITEA_WORK_DIR=$home USER=$(id -un)
mkdir -p "$home/custom/conf"; printf %s "$1" > "$home/custom/conf/app.ini"
"$0" migrate >&2
for user in owner writer stranger; do
  "$0" admin user create --username $user --random-password --email $user@example.invalid --must-change-password=false >/dev/null
  "$0" admin user generate-access-token --username $user --scopes all --raw
done
"$0" admin user generate-access-token --username writer --token-name weak --scopes read:repository --raw
"$0" web >&2 & server=$!
read -r _
"#;

#[derive(Clone, Copy)]
pub enum User {
    Owner,
    /// The one who runs `git ralph`.
    Writer,
    Stranger,
    /// The writer, with a token that only reads.
    Weak,
}

pub struct Gitea {
    pub url: String,
    tokens: Vec<String>,
    _process: Child,
}

pub static GITEA: LazyLock<Gitea> = LazyLock::new(|| {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("http://127.0.0.1:{port}");
    let config = format!(
        "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={url}\nDISABLE_SSH=true\nOFFLINE_MODE=true\n\
         [database]\nDB_TYPE=sqlite3\nSQLITE_TIMEOUT=30000\nSQLITE_JOURNAL_MODE=WAL\n[security]\nINSTALL_LOCK=true\n\
         [log]\nMODE=file\n[cron.update_checker]\nENABLED=false\n[actions]\nENABLED=false\n"
    );
    let gitea = which::which("gitea").expect("gitea is on PATH").canonicalize().unwrap();
    // It refuses to run as root.
    let mut command = Command::new("env");
    if rustix::process::geteuid().is_root() {
        command.args(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    }
    command.args(["bash", "-ec", START]).arg(gitea).arg(config).current_dir("/");
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut process = command.spawn().unwrap();
    let lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let tokens: Vec<String> = lines.take(4).map(Result::unwrap).collect();
    assert_eq!(tokens.len(), 4, "Gitea did not start");
    let gitea = Gitea { url, tokens, _process: process };
    eventually("Gitea answers", || gitea.send(User::Owner, "GET /user", Value::Null).is_some());
    gitea
});

impl Gitea {
    pub fn token(&self, user: User) -> &str {
        &self.tokens[user as usize]
    }

    fn send(&self, user: User, line: &str, body: Value) -> Option<Response> {
        let (method, path) = line.split_once(' ').unwrap();
        let headers = vec![("authorization".into(), format!("token {}", self.token(user)))];
        Request { method: method.into(), path: format!("/api/v1{path}"), headers, body }
            .send_to(&self.url)
    }

    #[track_caller]
    pub fn call(&self, user: User, line: &str, body: Value) -> Value {
        let Response { status, text, .. } = self.send(user, line, body).unwrap();
        assert!(status < 300, "{line}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn remote(&self, user: User, project: &str) -> String {
        format!("{}/{project}.git", self.url.replace("//", &format!("//git:{}@", self.token(user))))
    }
}

/// A project whose `main` takes only pull requests that have our status.
pub struct Project {
    pub name: String,
}

impl Project {
    pub fn of(lab: &Lab) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("p{}", COUNT.fetch_add(1, Ordering::Relaxed));
        GITEA.call(
            User::Owner,
            "POST /user/repos",
            json!({"name": name, "default_branch": "main"}),
        );
        let project = Self { name: format!("owner/{name}") };
        project.call("PUT /collaborators/writer", json!({"permission": "write"}));
        lab.write("../tokens", format!("export GITEA_TOKEN={}", GITEA.token(User::Writer)));
        let remote = quote(&GITEA.remote(User::Writer, &project.name));
        lab.ok(&format!(
            "git config ralph.forge gitea; git remote add origin {remote}; git push -qu origin main"
        ));
        let rule = json!({"rule_name": "main", "enable_push": false, "enable_status_check": true, "status_check_contexts": ["ralph/gate"]});
        project.call("POST /branch_protections", rule);
        eventually("the push is known", || project.get("")["empty"] == false);
        project
    }

    fn line(&self, line: &str) -> String {
        line.replacen(' ', &format!(" /repos/{}", self.name), 1)
    }

    #[track_caller]
    pub fn call_as(&self, user: User, line: &str, body: Value) -> Value {
        GITEA.call(user, &self.line(line), body)
    }

    #[track_caller]
    pub fn call(&self, line: &str, body: Value) -> Value {
        self.call_as(User::Owner, line, body)
    }

    pub fn get(&self, route: &str) -> Value {
        self.call(&format!("GET {route}"), Value::Null)
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.get("/pulls?state=all").as_array().unwrap().clone()
    }

    /// The only pull request from `ralph-pr/NAME`.
    #[track_caller]
    pub fn pull(&self, name: &str) -> Value {
        let mut found = self.pulls();
        found.retain(|pull| pull["head"]["label"] == format!("ralph-pr/{name}"));
        assert_eq!(found.len(), 1, "{:?}", self.pulls());
        found.remove(0)
    }

    /// Gitea refuses for a moment after either branch has moved.
    pub fn merge(&self, name: &str, method: &str) {
        let line = self.line(&format!("POST /pulls/{}/merge", self.pull(name)["number"]));
        eventually("it can be merged", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            GITEA.send(User::Owner, &line, json!({"Do": method})).unwrap().status == 200
        });
    }

    /// The state of our status on its head.
    pub fn gate(&self, name: &str) -> Value {
        let all = self
            .get(&format!("/commits/{}/status", self.pull(name)["head"]["sha"].as_str().unwrap()));
        let ours = all["statuses"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["context"] == "ralph/gate");
        ours.map(|status| status["status"].clone()).unwrap_or_default()
    }
}
