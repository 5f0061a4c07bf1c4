//! The few routes of Archon's REST API that the mirror uses.

use std::fmt;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::http::{Method, Request, Uri};

use crate::{http, text};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 64 * 1024 * 1024;

pub enum Trouble {
    Unreachable(String),
    NotFound(String),
    Refused(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unreachable(why) | Self::NotFound(why) | Self::Refused(why)) = self;
        f.write_str(why)
    }
}

pub type Answer<T> = Result<T, Trouble>;

pub struct Document {
    pub id: String,
    pub content: Value,
}

pub struct Client {
    agent: ureq::Agent,
    url: String,
    docs: String,
}

/// An id as one segment of a path, whatever it holds.
fn segment(id: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(id, ENCODED).to_string()
}

pub fn is_url(url: &str) -> bool {
    url.parse::<Uri>().is_ok_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
            && uri.query().is_none()
    })
}

impl Client {
    pub fn new(url: &str, project: &str) -> Self {
        Self {
            agent: http::agent(url, TIMEOUT),
            url: url.trim_end_matches('/').trim_end_matches("/api").to_owned(),
            docs: format!("/api/projects/{}/docs", segment(project)),
        }
    }

    fn call(&self, method: &Method, path: &str, body: Option<&Value>) -> Answer<Value> {
        let say = |what: &dyn fmt::Display| format!("{method} {path}: {what}");
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let send = || -> Result<(u16, Vec<u8>), ureq::Error> {
            let mut response = match body {
                Some(body) => self.agent.run(
                    request.header("content-type", "application/json").body(body.to_string())?,
                ),
                None => self.agent.run(request.body(())?),
            }?;
            let bytes = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            Ok((response.status().as_u16(), bytes))
        };
        let (status, bytes) = send().map_err(|error| Trouble::Unreachable(say(&error)))?;
        let said = || {
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
            say(&format!("{status} {}", text::one_line(&start)))
        };
        match (status, serde_json::from_slice(&bytes)) {
            (200..300, Ok(reply @ Value::Object(_))) => Ok(reply),
            (404, _) => Err(Trouble::NotFound(said())),
            _ => Err(Trouble::Refused(said())),
        }
    }

    pub fn task(&self, id: &str) -> Answer<Value> {
        let task = self.call(&Method::GET, &format!("/api/tasks/{}", segment(id)), None)?;
        // Writing back a description that we could not read would erase it.
        match task["status"].is_string() {
            true => Ok(task),
            false => Err(Trouble::Refused("the reply for the task is not a task".into())),
        }
    }

    pub fn update_task(&self, id: &str, fields: &Value) -> Answer<()> {
        self.call(&Method::PUT, &format!("/api/tasks/{}", segment(id)), Some(fields)).map(drop)
    }

    fn document(&self, id: &str) -> Answer<Document> {
        let mut reply = self.call(&Method::GET, &format!("{}/{}", self.docs, segment(id)), None)?;
        Ok(Document { id: id.to_owned(), content: reply["content"].take() })
    }

    /// The document with this id if there still is one, else the one with exactly this title.
    pub fn find(&self, id: Option<&str>, title: &str) -> Answer<Option<Document>> {
        match id.map(|id| self.document(id)) {
            None | Some(Err(Trouble::NotFound(_))) => {}
            Some(found) => return found.map(Some),
        }
        let listing = self.call(&Method::GET, &self.docs, None)?;
        let documents = listing["documents"]
            .as_array()
            .ok_or_else(|| Trouble::Refused("the reply holds no list of documents".into()))?;
        let found = documents.iter().find(|document| document["title"] == title);
        found.and_then(|found| found["id"].as_str()).map(|id| self.document(id)).transpose()
    }

    /// Replaces a document's content, or creates the document. Returns its id.
    pub fn store(&self, id: Option<String>, title: &str, content: Value) -> Answer<Option<String>> {
        let mut body = json!({});
        body["content"] = content;
        if let Some(id) = id {
            self.call(&Method::PUT, &format!("{}/{}", self.docs, segment(&id)), Some(&body))?;
            return Ok(Some(id));
        }
        (body["document_type"], body["title"]) = ("note".into(), title.into());
        let reply = self.call(&Method::POST, &self.docs, Some(&body))?;
        Ok(reply["document"]["id"].as_str().map(str::to_owned))
    }
}
