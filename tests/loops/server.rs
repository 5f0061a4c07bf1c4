//! A stand-in for Archon's REST API, on a loopback port of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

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
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let task = json!({"id": "t", "project_id": "p", "title": "Job", "description": description, "status": "todo", "assignee": "User"});
        let data = Data { task, documents: Vec::new(), outage: None, statuses: Vec::new() };
        let data = Arc::new(Mutex::new(data));
        let shared = Arc::clone(&data);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                serve(&stream, &shared);
            }
        });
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

fn serve(mut stream: &TcpStream, data: &Mutex<Data>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter().find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.trim().to_owned()))
    };
    let mut body = vec![0; header("content-length:").map_or(Some(0), |n| n.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    let is_json = header("content-type:").is_some_and(|kind| kind.starts_with("application/json"));
    let body = serde_json::from_slice(&body).ok().filter(|_| is_json).unwrap_or(Value::Null);
    let mut words = head.first()?.split(' ');
    let mut data = data.lock().unwrap();
    let (status, reply) = match data.outage {
        Some(Outage::HangsUp) => return None,
        Some(Outage::Errors) => (500, json!({"detail": {"error": "no database"}}).to_string()),
        Some(Outage::AnswersHtml) => (200, "<html>Sign in</html>".to_owned()),
        None => {
            let (status, reply) = data.route(words.next()?, words.next()?, &body);
            (status, reply.to_string())
        }
    };
    let length = reply.len();
    let response = format!(
        "HTTP/1.1 {status} X\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{reply}"
    );
    stream.write_all(response.as_bytes()).ok()
}

impl Data {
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
