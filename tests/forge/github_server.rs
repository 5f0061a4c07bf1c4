//! A stand-in for GitHub Enterprise, written from GitHub's published description of API version 2022-11-28.
//! Its project `o/r` is the lab's `~/origin.git`.

use std::sync::{Arc, Mutex, MutexGuard};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::http::{self, Request, Response};
use crate::lab::Lab;

pub const TOKEN: &str = "dummy-token";

#[derive(Default)]
pub struct Data {
    pub pulls: Vec<Value>,
    /// The other lists, by their route.
    pub lists: serde_json::Map<String, Value>,
    pub requests: Vec<Request>,
    /// Given once each, in place of the answer to the next request whose method and route start so.
    pub upsets: Vec<(&'static str, Option<Response>)>,
    pub log_url: String,
}

pub struct GitHub(Arc<Mutex<Data>>);

impl GitHub {
    pub fn of(lab: &Lab) -> Self {
        let data = Arc::new(Mutex::new(Data::default()));
        let shared = Arc::clone(&data);
        let url = http::serve(move |request| shared.lock().unwrap().answer(&request));
        lab.remote();
        lab.write("../tokens", format!("export GH_TOKEN={TOKEN}"));
        lab.ok(&format!(
            "git config ralph.forge github; git config ralph.forgeUrl {url}
             git config url.$HOME/origin.git.insteadOf git@127.0.0.1:o/r.git; git remote set-url origin git@127.0.0.1:o/r.git"
        ));
        Self(data)
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.0.lock().unwrap()
    }

    pub fn set(&self, route: &str, items: Value) {
        self.data().lists.insert(route.into(), items);
    }

    /// A squash of the branch as it was at `head`.
    pub fn merge(&self, lab: &Lab, number: usize, head: &str) {
        let commit = lab.out(&format!(
            "cd ~/origin.git; git update-ref refs/pull/{number}/head {head}
             git update-ref refs/heads/main $(git commit-tree -p main -m Squash $(git merge-tree main {head})); git rev-parse main"
        ));
        let pull = &mut self.data().pulls[number - 1];
        for (key, value) in [
            ("state", json!("closed")),
            ("merged_at", json!("2026-01-02T03:04:05Z")),
            ("merge_commit_sha", json!(commit)),
        ] {
            pull[key] = value;
        }
    }
}

fn error(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"message": message}))
}

impl Data {
    fn answer(&mut self, request: &Request) -> Option<Response> {
        self.requests.push(request.clone());
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let route = path.trim_start_matches("/api/v3/repos/o/r");
        let line = format!("{} {route}", request.method);
        if let Some(at) = self.upsets.iter().position(|(start, _)| line.starts_with(start)) {
            return self.upsets.remove(at).1;
        }
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return Some(error(401, "Bad credentials"));
        }
        if request.header("user-agent").is_none()
            || request.header("x-github-api-version") != Some("2022-11-28")
        {
            return Some(error(400, "Bad Request"));
        }
        let parameter = |name: &str| {
            let value =
                query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
            Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
        };
        let body = &request.body;
        let parts: Vec<&str> = route.split('/').skip(1).collect();
        Some(match (&*request.method, parts.as_slice()) {
            ("GET", []) => Response::json(200, &json!({"full_name": "o/r"})),
            ("POST", ["pulls"]) => self.open(body),
            ("GET", ["pulls"]) => {
                let is_asked =
                    |pull: &&Value| pull["head"]["label"].as_str() == parameter("head").as_deref();
                Response::json(200, &self.pulls.iter().rev().filter(is_asked).cloned().collect())
            }
            ("GET" | "PATCH", ["pulls", number]) => {
                let pull = &mut self.pulls[number.parse::<usize>().unwrap() - 1];
                for key in ["title", "body"].into_iter().filter(|key| body[key].is_string()) {
                    pull[key] = body[key].clone();
                }
                Response::json(200, pull)
            }
            ("POST", ["api", "graphql"]) => self.mutate(body),
            ("POST", ["statuses", _]) if body["state"].is_null() => error(422, "Invalid request"),
            ("POST", ["statuses", commit]) => {
                self.lists.insert(format!("/commits/{commit}/status"), json!([body]));
                Response::json(201, body)
            }
            ("GET", ["actions", "jobs", _, "logs"]) => {
                error(302, "").with("location", &self.log_url)
            }
            ("GET", ["collaborators", name, "permission"]) => Response::json(
                200,
                &json!({"permission": if *name == "writer" { "write" } else { "read" }}),
            ),
            ("GET", ["issues", number]) if self.lists.contains_key("/issues") => {
                Response::json(200, &self.lists["/issues"][number.parse::<usize>().unwrap() - 1])
            }
            ("GET", [.., last]) => {
                let number =
                    |name, default| parameter(name).map_or(default, |it| it.parse().unwrap());
                self.page(route, last, number("page", 1), number("per_page", 30))
            }
            _ => error(404, "Not Found"),
        })
    }

    fn page(&self, route: &str, last: &str, page: usize, size: usize) -> Response {
        let all = self.lists.get(route).and_then(Value::as_array).cloned().unwrap_or_default();
        let items: Value = all.iter().skip((page - 1) * size).take(size).cloned().collect();
        let response = match last {
            "status" => Response::json(200, &json!({"total_count": all.len(), "statuses": items})),
            "check-runs" => {
                Response::json(200, &json!({"total_count": all.len(), "check_runs": items}))
            }
            _ => Response::json(200, &items),
        };
        match page * size < all.len() {
            true => response.with("link", "<http://elsewhere.invalid/>; rel=\"next\""),
            false => response,
        }
    }

    fn open(&mut self, body: &Value) -> Response {
        let Some(branch) =
            body["head"].as_str().filter(|_| body["base"] == "main" && body["title"].is_string())
        else {
            return error(422, "Validation Failed");
        };
        let label = format!("o:{branch}");
        if self.pulls.iter().any(|pull| pull["head"]["label"] == label && pull["state"] == "open") {
            return error(422, "A pull request already exists");
        }
        let number = self.pulls.len() + 1;
        self.pulls.push(json!({
            "number": number, "node_id": format!("PR_{number}"), "html_url": format!("https://forge.invalid/o/r/pull/{number}"),
            "state": "open", "merged_at": null, "merge_commit_sha": "f".repeat(40), "base": {"ref": "main"}, "head": {"label": label, "ref": branch},
            "title": body["title"], "body": body["body"], "draft": body["draft"] == true,
        }));
        Response::json(201, &self.pulls[number - 1])
    }

    fn mutate(&mut self, body: &Value) -> Response {
        let is_draft = body["query"].as_str().unwrap().contains("convertPullRequestToDraft(");
        let pull =
            self.pulls.iter_mut().find(|pull| pull["node_id"] == body["variables"]["id"]).unwrap();
        pull["draft"] = is_draft.into();
        let name =
            if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        Response::json(200, &json!({"data": {name: {"clientMutationId": null}}}))
    }
}
