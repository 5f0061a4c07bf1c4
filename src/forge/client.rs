//! Requests to a forge: the token, rate limits, paging and errors.

use std::time::Duration;

use anyhow::bail;
use jiff::Timestamp;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};

use super::address::{Address, Kind};
use super::token::Token;
use crate::error::{Code, Failure, Result};
use crate::model::Observer;
use crate::{http, run, text};

const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_REPLY_BYTES: u64 = 64 * 1024 * 1024;
const MAX_PAGES: u32 = 200;
const MAX_WAITS: u32 = 6;
/// A limit lasts an hour at most.
const LONGEST_WAIT_SECONDS: u64 = 3700;
/// How often a read is tried when the forge does not answer. A write is never repeated blindly.
const TRIES: u32 = 3;

pub struct Client<'a> {
    agent: ureq::Agent,
    host: String,
    kind: Kind,
    token: Token,
    observer: &'a dyn Observer,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// In seconds, if this is a rate limit. `waits` counts those that the request has had.
    fn wait(&self, waits: u32, now: Timestamp) -> Option<u64> {
        let number = |name: &str| self.header(name)?.trim().parse::<u64>().ok();
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let until_reset = reset.map(|at| at.saturating_sub(now.as_second().unsigned_abs()) + 1);
        let is_limit = self.status == 429 || self.text.to_lowercase().contains("rate limit");
        let asked = number("retry-after").or(until_reset).or(is_limit.then_some(60 << waits));
        asked.filter(|_| matches!(self.status, 403 | 429))
    }
}

impl<'a> Client<'a> {
    pub fn new(address: &Address, token: Token, observer: &'a dyn Observer) -> Self {
        let agent = http::agent(&address.api, TIMEOUT);
        Self { agent, host: address.host.clone(), kind: address.kind, token, observer }
    }

    /// Whatever the forge answers, once its rate limit allows. No answer at all is an error.
    pub fn send(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        let mut waits = 0;
        let mut tries = 1;
        loop {
            run::check_interrupt()?;
            let reply = self.once(method, url, body);
            let wait = reply.as_ref().ok().and_then(|reply| reply.wait(waits, Timestamp::now()));
            if let Some(seconds) = wait {
                if waits == MAX_WAITS || seconds > LONGEST_WAIT_SECONDS {
                    bail!(self.outage("goes on refusing, for its rate limit"));
                }
                let span = text::span(seconds * 1000);
                self.observer.note(&format!("waiting {span} for the rate limit of {}", self.host));
                run::sleep(Duration::from_secs(seconds))?;
                waits += 1;
            } else if method == Method::GET
                && tries < TRIES
                && !reply.as_ref().is_ok_and(|reply| reply.status < 500)
            {
                run::sleep(Duration::from_millis(500) * tries)?;
                tries += 1;
            } else {
                return Ok(
                    reply.map_err(|error| self.outage(&format!("cannot be reached: {error}")))?
                );
            }
        }
    }

    fn once(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder().method(method).uri(url);
        request = match self.kind {
            Kind::GitHub => request
                .header("authorization", format!("Bearer {}", self.token.secret))
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28"),
            Kind::Gitea => request.header("authorization", format!("token {}", self.token.secret)),
        };
        let response = match body {
            Some(body) => self
                .agent
                .run(request.header("content-type", "application/json").body(body.to_string())?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let (head, mut body) = response.into_parts();
        let bytes = body.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
    }

    /// A file that the forge keeps elsewhere. That place does not get the token.
    pub fn download(url: &str) -> Option<String> {
        let mut body = http::agent(url, TIMEOUT)
            .get(url)
            .call()
            .ok()
            .filter(|it| it.status().is_success())?
            .into_body();
        Some(text::plain(&body.with_config().limit(MAX_REPLY_BYTES).read_to_vec().ok()?))
    }

    /// The JSON of a success. `purpose` completes "refused to".
    pub fn call(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
        purpose: &str,
    ) -> Result<Value> {
        Ok(self.json(&self.send(method, url, body)?, purpose)?)
    }

    pub fn get(&self, url: &str, purpose: &str) -> Result<Value> {
        self.call(&Method::GET, url, None, purpose)
    }

    pub fn json(&self, reply: &Reply, purpose: &str) -> Result<Value, Failure> {
        if !(200..300).contains(&reply.status) {
            return Err(self.refusal(reply, purpose));
        }
        serde_json::from_str(&reply.text).map_err(|_| {
            Code::ForgeFailed
                .because(format!("{} did not answer as a forge does", self.host))
                .hint("check `git config ralph.forge`, and give its address with `git config ralph.forgeUrl URL`")
        })
    }

    /// The items of all pages, or `None` if the forge has no such list. `key` names the list, where a
    /// page is an object. We count the pages ourselves, since a link could lead to another host.
    pub fn list(&self, url: &str, key: Option<&str>, purpose: &str) -> Result<Option<Vec<Value>>> {
        let size = if self.kind == Kind::GitHub { "per_page=100" } else { "limit=50" };
        let joint = if url.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let reply =
                self.send(&Method::GET, &format!("{url}{joint}{size}&page={page}"), None)?;
            if page == 1 && matches!(reply.status, 404 | 410) {
                return Ok(None);
            }
            let mut found = self.json(&reply, purpose)?;
            let found = key.map_or(found.clone(), |key| found[key].take());
            let before = items.len();
            items.extend(found.as_array().into_iter().flatten().cloned());
            // Gitea links only some of its lists, and may have smaller pages than we ask for.
            let total = reply.header("x-total-count").and_then(|total| total.parse().ok());
            let has_more = reply.header("link").is_some_and(|link| link.contains("rel=\"next\""))
                || total.map_or(
                    self.kind == Kind::Gitea && items.len() - before == 50,
                    |total: usize| items.len() < total,
                );
            if !has_more || items.len() == before {
                return Ok(Some(items));
            }
        }
        bail!(
            Code::ForgeFailed
                .because(format!("to {purpose} takes more than {MAX_PAGES} pages of {}", self.host))
                .hint("close some of them, or use a narrower label")
        )
    }

    fn outage(&self, what: &str) -> Failure {
        Code::ForgeFailed
            .because(format!("{} {what}", self.host))
            .hint("nothing is lost; run the command again once it answers")
    }

    pub fn refusal(&self, reply: &Reply, purpose: &str) -> Failure {
        let source = self.token.source;
        let rights = match self.kind {
            Kind::GitHub => {
                "write access to pull requests and commit statuses, and read access to issues, checks and actions"
            }
            Kind::Gitea => "the scopes write:repository and read:issue",
        };
        let refused = Code::ForgeFailed
            .because(format!("{} refused to {purpose} ({})", self.host, reply.status));
        let failure = match reply.status {
            301..=308 => refused
                .hint("the project has moved; give its new address with `git remote set-url`"),
            401 => refused
                .hint(format!("the token from {source} is wrong or has expired; make a new one")),
            403 | 404 => refused.hint(format!(
                "check the remote's address, and that the token from {source} has {rights}"
            )),
            500.. => self.outage(&format!("failed to {purpose} ({})", reply.status)),
            _ => refused,
        };
        let said: Value = serde_json::from_str(&reply.text).unwrap_or_default();
        let errors = said["errors"].as_array().into_iter().flatten();
        let words: Vec<&str> =
            [&said].into_iter().chain(errors).filter_map(|it| it["message"].as_str()).collect();
        failure.detail(text::cut(
            &text::one_line(&words.join(": ").replace(&self.token.secret, "***")),
            500,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_waited_out_as_the_forge_asks() {
        let wait = |status, headers: &[(&'static str, &str)], text: &str| {
            let headers =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let reply = Reply { status, headers: headers.collect(), text: text.into() };
            reply.wait(1, Timestamp::from_second(1000).unwrap())
        };
        let reset = ("x-ratelimit-reset", "1500");
        assert_eq!(wait(403, &[("retry-after", "7"), reset], ""), Some(7));
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "0"), reset], ""), Some(501));
        assert_eq!(wait(403, &[], "You have exceeded a secondary rate limit"), Some(120));
        assert_eq!(wait(429, &[], ""), Some(120));
        assert_eq!(wait(403, &[("x-ratelimit-remaining", "9"), reset], "Forbidden"), None);
        assert_eq!(wait(200, &[("x-ratelimit-remaining", "0"), reset], ""), None);
    }
}
