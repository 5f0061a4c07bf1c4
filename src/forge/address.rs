//! From a remote to its forge's API, and to its project there.

use anyhow::bail;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{Code, Failure, Result};
use crate::git::{RemoteUrl, Repo};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    /// Forgejo has the same API.
    Gitea,
}

#[derive(Debug)]
pub struct Address {
    pub kind: Kind,
    /// With its port, if the web pages have one.
    pub host: String,
    pub api: String,
    pub owner: String,
    pub name: String,
}

/// Text as one part of a path or a query, whatever it holds.
pub fn encoded(part: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(part, ENCODED).to_string()
}

fn kind_of(host: &str, configured: Option<&str>) -> Result<Kind, Failure> {
    let hint =
        "say which it is with `git config ralph.forge github` or `git config ralph.forge gitea`";
    // Only these hosts are known for sure. A guess would send a token to a stranger.
    match (host, configured.map(str::to_lowercase).as_deref()) {
        ("github.com", _) | (_, Some("github")) => Ok(Kind::GitHub),
        ("codeberg.org" | "gitea.com", _) | (_, Some("gitea" | "forgejo")) => Ok(Kind::Gitea),
        (_, Some(other)) => {
            let cause = format!("git config ralph.forge is `{}`", text::one_line(other));
            Err(Code::ConfigInvalid.because(cause).hint(hint))
        }
        _ if host.ends_with(".ghe.com") => Ok(Kind::GitHub),
        _ => Err(Code::Usage.because(format!("the kind of forge at {host} is unknown")).hint(hint)),
    }
}

impl Address {
    pub fn of(repo: &Repo, remote: &str) -> Result<Self> {
        let Some(url) = repo.remote_url(remote)? else {
            bail!(
                Code::Usage
                    .because(format!("the remote {remote} is a folder, not a project on a forge"))
                    .hint("name the right one with `git config ralph.forgeRemote REMOTE`")
            );
        };
        Ok(Self::parse(&url, repo.config.get("ralph.forge"), repo.config.get("ralph.forgeurl"))?)
    }

    /// `site` is the address of the forge's web pages, where the remote does not tell it.
    fn parse(url: &RemoteUrl, kind: Option<&str>, site: Option<&str>) -> Result<Self, Failure> {
        let path = url.path.trim_matches('/');
        let parts: Vec<&str> = path.strip_suffix(".git").unwrap_or(path).split('/').collect();
        let [folders @ .., owner, name] = parts.as_slice() else {
            return Err(Code::Usage
                .because(format!("the remote's address on {} names no owner and project", url.host))
                .hint("correct it with `git remote set-url`"));
        };
        let site = match (site, &url.web) {
            (Some(site), _) => site.trim_end_matches('/').to_owned(),
            (None, Some(web)) => [&[web.as_str()], folders].concat().join("/"),
            (None, None) => format!("https://{}", url.host),
        };
        let Some(("http" | "https", rest)) = site.split_once("://") else {
            return Err(Code::ConfigInvalid
                .because("git config ralph.forgeUrl is no web address")
                .hint("give one such as https://git.example.com"));
        };
        let host = match rest.split('/').next().unwrap_or_default().to_lowercase().as_str() {
            "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            host => host.to_owned(),
        };
        let kind = kind_of(&host, kind)?;
        let api = match kind {
            Kind::GitHub if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}")
            }
            Kind::GitHub => format!("{site}/api/v3"),
            Kind::Gitea => format!("{site}/api/v1"),
        };
        Ok(Self { kind, host, api, owner: (*owner).to_owned(), name: (*name).to_owned() })
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub fn is_called(&self, full_name: &str) -> bool {
        self.full_name().eq_ignore_ascii_case(full_name)
    }

    /// The URL of one of the project's routes.
    pub fn url(&self, route: &str) -> String {
        format!("{}/repos/{}/{}{route}", self.api, encoded(&self.owner), encoded(&self.name))
    }

    /// GitHub's other API.
    pub fn graphql(&self) -> String {
        format!("{}/graphql", self.api.trim_end_matches("/v3"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(remote: &str, kind: Option<&str>, site: Option<&str>) -> Result<String, Failure> {
        Ok(Address::parse(&RemoteUrl::parse(remote).unwrap(), kind, site)?.url(""))
    }

    #[test]
    fn each_form_of_remote_leads_to_its_api() {
        let github = "https://api.github.com/repos/o/r.js";
        for (remote, kind, expected) in [
            ("git@github.com:o/r.js.git", None, github),
            ("ssh://git@ssh.github.com:443/o/r.js", None, github),
            ("https://me:secret@GitHub.com/o/r.js/", Some("gitea"), github),
            ("me@a.ghe.com:o/r", None, "https://api.a.ghe.com/repos/o/r"),
            ("ssh://git@x.test:22/o/r.git", Some("GitHub"), "https://x.test/api/v3/repos/o/r"),
            ("https://codeberg.org/o/r.git", None, "https://codeberg.org/api/v1/repos/o/r"),
            (
                "http://x.test:3000/git/o/r",
                Some("gitea"),
                "http://x.test:3000/git/api/v1/repos/o/r",
            ),
        ] {
            assert_eq!(url(remote, kind, None).unwrap(), expected, "{remote}");
        }
        assert_eq!(url("work:o/r.js", None, Some("https://github.com/")).unwrap(), github);
    }

    #[test]
    fn a_host_is_never_guessed_from_its_name() {
        for remote in
            ["git@github.com.x.test:o/r", "https://github.x.test/o/r", "git@gitea.test:o/r"]
        {
            assert!(url(remote, None, None).unwrap_err().message.contains("unknown"), "{remote}");
        }
    }
}
