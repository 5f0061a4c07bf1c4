//! A stand-in for Archon's REST API, on a loopback port of its own.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::http::{self, Request, Response};

#[derive(Clone, Copy, PartialEq)]
pub enum Outage {
    HangsUp,
    Errors,
    /// As a proxy's login page does.
    AnswersHtml,
}

pub struct Data {
    pub task: Value,
    pub documents: Vec<Value>,
    pub outage: Option<Outage>,
    /// Every status that the task was given, in order.
    pub statuses: Vec<String>,
}

pub struct Archon {
    pub url: String,
    data: Arc<Mutex<Data>>,
}

impl Archon {
    /// It has the project `p`, with the task `t`.
    pub fn start(description: &str) -> Self {
        let task = json!({"id": "t", "project_id": "p", "title": "Job", "description": description, "status": "todo", "assignee": "User"});
        let data = Data { task, documents: Vec::new(), outage: None, statuses: Vec::new() };
        let data = Arc::new(Mutex::new(data));
        let shared = Arc::clone(&data);
        let url = http::serve(move |request| shared.lock().unwrap().answer(&request));
        Self { url, data }
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }

    pub fn add(&self, title: &str, content: &Value) {
        self.data().create(&json!({"document_type": "note", "title": title, "content": content}));
    }

    /// The content of the one document with this title.
    #[track_caller]
    pub fn document(&self, title: &str) -> Value {
        let documents = self.data().documents.clone();
        let found: Vec<_> =
            documents.iter().filter(|document| document["title"] == title).collect();
        assert_eq!(found.len(), 1, "{documents:?}");
        assert_eq!(found[0]["document_type"], "note");
        found[0]["content"].clone()
    }

    pub fn description(&self) -> String {
        self.data().task["description"].as_str().unwrap().to_owned()
    }
}

impl Data {
    fn answer(&mut self, request: &Request) -> Option<Response> {
        let (status, reply) = match self.outage {
            Some(Outage::HangsUp) => return None,
            Some(Outage::Errors) => (500, json!({"detail": {"error": "no database"}})),
            Some(Outage::AnswersHtml) => {
                return Some(Response {
                    status: 200,
                    headers: Vec::new(),
                    text: "<html>Sign in</html>".into(),
                });
            }
            None => self.route(&request.method, &request.path, &request.body),
        };
        Some(Response::json(status, &reply))
    }

    fn create(&mut self, fields: &Value) -> Value {
        let mut document = fields.clone();
        document["id"] = format!("d{}", self.documents.len()).into();
        self.documents.push(document.clone());
        document
    }

    fn update_task(&mut self, fields: &Value) -> (u16, Value) {
        if let Some(status) = fields["status"].as_str() {
            if !["todo", "doing", "review", "done"].contains(&status) {
                return (500, json!({"detail": {"error": "Invalid status"}}));
            }
            self.statuses.push(status.to_owned());
        }
        self.task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        (200, json!({"message": "updated", "task": self.task}))
    }

    fn route(&mut self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let missing = (404, json!({"detail": "not found"}));
        match (method, path.split('/').skip(1).collect::<Vec<_>>().as_slice()) {
            ("GET", ["api", "tasks", "t"]) => (200, self.task.clone()),
            ("PUT", ["api", "tasks", "t"]) if body.is_object() => self.update_task(body),
            ("PUT" | "POST", _) if !body["content"].is_object() => (422, json!({"detail": []})),
            ("GET", ["api", "projects", "p", "docs"]) => {
                let listed =
                    self.documents.iter().map(|d| json!({"id": d["id"], "title": d["title"]}));
                let (listed, count) = (listed.collect::<Vec<_>>(), self.documents.len());
                (200, json!({"project_id": "p", "documents": listed, "total_count": count}))
            }
            ("POST", ["api", "projects", "p", "docs"]) => {
                (200, json!({"message": "created", "document": self.create(body)}))
            }
            (_, ["api", "projects", "p", "docs", id]) => {
                match self.documents.iter_mut().find(|document| document["id"] == *id) {
                    Some(document) if method == "GET" => (200, document.clone()),
                    Some(document) => {
                        document["content"] = body["content"].clone();
                        (200, json!({"message": "updated", "document": document}))
                    }
                    None => missing,
                }
            }
            _ => missing,
        }
    }
}
