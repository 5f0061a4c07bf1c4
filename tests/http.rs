//! Just enough of a web server and a client for the tests, on loopback only.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    /// Null unless it came as JSON.
    pub body: Value,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub text: String,
}

impl Response {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, headers: Vec::new(), text: body.to_string() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| &**value)
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let mut words = head.first()?.split(' ').map(str::to_owned);
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut request =
            Self { method: words.next()?, path: words.next()?, headers, body: Value::Null };
        let mut body =
            vec![0; request.header("content-length").map_or(Some(0), |n| n.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        if request.header("content-type").is_some_and(|kind| kind.starts_with("application/json")) {
            request.body = serde_json::from_slice(&body).unwrap_or_default();
        }
        Some(request)
    }

    /// `None` if the server does not answer.
    pub fn send_to(&self, url: &str) -> Option<Response> {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request = ureq::http::Request::builder()
            .method(&*self.method)
            .uri(format!("{url}{}", self.path))
            .header("authorization", self.header("authorization").unwrap_or_default())
            .header("content-type", "application/json");
        let body = if self.body.is_null() { String::new() } else { self.body.to_string() };
        let mut response = agent.run(request.body(body).unwrap()).ok()?;
        let kept = ["link", "x-total-count"].into_iter();
        let headers = kept
            .filter_map(|name| {
                Some((name.to_owned(), response.headers().get(name)?.to_str().ok()?.to_owned()))
            })
            .collect();
        Some(Response {
            status: response.status().as_u16(),
            headers,
            text: response.body_mut().read_to_string().ok()?,
        })
    }
}

/// Returns its address. Where `answer` gives nothing, it hangs up.
pub fn serve(mut answer: impl FnMut(Request) -> Option<Response> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let Some(Response { status, headers, text }) =
                Request::read(&stream).and_then(&mut answer)
            else {
                continue;
            };
            let headers = headers
                .iter()
                .fold(String::new(), |all, (name, value)| all + name + ": " + value + "\r\n");
            let length = text.len();
            write!(stream, "HTTP/1.1 {status} X\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n{text}").ok();
        }
    });
    url
}
