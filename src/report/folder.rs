//! A feature's folder: the only files that reports read and write.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::Serialize;

use super::model::Source;
use crate::error::{Code, Result};
use crate::model::Observer;
use crate::store::{Record, Store, digest_bytes, write_atomically};
use crate::text;

const MAX_BYTES: u64 = 16 * 1024 * 1024;
const MAX_SLUG_BYTES: usize = 200;
const SIGNATURE: &str = "\n<!-- Written by `git ralph verify --feature`: ";

/// The text with a last line that shows whether anyone has edited it since.
fn signed(content: &str) -> String {
    let digest = digest_bytes(content.as_bytes());
    format!("{content}{SIGNATURE}{} -->\n", &digest[..8])
}

#[derive(Serialize)]
pub enum Input {
    Missing,
    /// With the cause.
    Unreadable(String),
    Text(String),
}

pub struct Folder {
    pub slug: String,
    dir: PathBuf,
}

impl Folder {
    /// `docs/feature/SLUG` under `root`.
    pub fn of_slug(root: &Path, slug: &str) -> Result<Self> {
        let allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        if slug.len() > MAX_SLUG_BYTES
            || !slug.starts_with(char::is_alphanumeric)
            || !slug.chars().all(allowed)
        {
            let shown = text::cut(&text::one_line(slug), 80);
            bail!(Code::Usage.because(format!("`{shown}` cannot be a feature's slug")).hint(
                "name one folder under docs/feature/ in at most 200 bytes of letters, digits, `-`, `_` and `.`, as in `user-settings`"
            ));
        }
        Ok(Self { slug: slug.to_owned(), dir: root.join("docs/feature").join(slug) })
    }

    pub fn at(dir: &Path, slug: Option<&str>) -> Self {
        let name = || Some(dir.canonicalize().ok()?.file_name()?.to_string_lossy().into_owned());
        Self {
            slug: slug.map(str::to_owned).or_else(name).unwrap_or_default(),
            dir: dir.to_owned(),
        }
    }

    pub(super) fn require(&self) -> Result<()> {
        if !self.dir.is_dir() {
            bail!(Code::Usage.because(format!("there is no folder {}", self.dir.display())).hint(
                "write its files with `git ralph verify BEAD... --feature SLUG`, or name another folder with --dir"
            ));
        }
        if !self.dir.join("verification").exists()
            && Source::ALL.iter().any(|source| self.dir.join(source.file_name()).exists())
        {
            bail!(
                Code::Usage
                    .because(format!("{} holds the verification files itself", self.dir.display()))
                    .hint(
                        "keep them in a folder called verification, and name the folder above it"
                    )
            );
        }
        Ok(())
    }

    fn path_of(&self, source: Source) -> PathBuf {
        self.dir.join("verification").join(source.file_name())
    }

    pub(super) fn input(&self, source: Source, warnings: &mut Vec<String>) -> Input {
        match read(&self.path_of(source)) {
            Ok(bytes) => Input::Text(text::decode(&bytes).unwrap_or_else(|bad| {
                let name = source.file_name();
                let line = bad.line;
                warnings.push(format!("{name} is not UTF-8 text at line {line}, so some characters may be misread; save it as UTF-8"));
                text::decode_lossy(&bytes)
            })),
            Err(error) if error.kind() == ErrorKind::NotFound => Input::Missing,
            Err(error) => Input::Unreadable(error.to_string()),
        }
    }

    /// The error is a warning for the user.
    pub(super) fn memory(&self) -> Result<Vec<u8>, String> {
        match read(&self.dir.join("memory.md")) {
            Ok(bytes) if text::is_editable(&bytes) => Ok(bytes),
            Ok(_) => Err("memory.md was not updated: it is not UTF-8 text".into()),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err("memory.md is missing, so it was not updated".into())
            }
            Err(error) => Err(format!("memory.md was not updated: {error}")),
        }
    }

    pub(super) fn write_memory(&self, content: &[u8]) -> Result<()> {
        // A link stays a link, and the file keeps its permissions.
        let path = self.dir.join("memory.md").canonicalize()?;
        let permissions = fs::metadata(&path)?.permissions();
        if permissions.readonly() {
            bail!("it is read-only");
        }
        write_atomically(&path, content, 0o600)?;
        Ok(fs::set_permissions(path, permissions)?)
    }

    pub(super) fn write_report(&self, content: &str) -> Result<()> {
        write_atomically(&self.dir.join("verifier.md"), content.as_bytes(), 0o666)
    }

    /// Writes the four files, and keeps a copy of any that someone else wrote or edited.
    pub fn write_verification(
        &self,
        contents: &[String; 4],
        store: &Store,
        observer: &dyn Observer,
    ) -> Result<Vec<String>> {
        let mut written = Vec::new();
        for (source, content) in Source::ALL.into_iter().zip(contents) {
            let path = self.path_of(source);
            let name = source.file_name();
            if path.is_file() {
                let old = fs::read(&path)?;
                let text = String::from_utf8_lossy(&old);
                if text.rsplit_once(SIGNATURE).is_none_or(|(content, _)| signed(content) != text) {
                    let copy = store
                        .path(Record::Replaced, &format!("{}-{name}", &digest_bytes(&old)[..8]));
                    write_atomically(&copy, &old, 0o666)?;
                    observer.warn(&format!("the earlier {name} is kept as {}", copy.display()));
                }
            }
            write_atomically(&path, signed(content).as_bytes(), 0o666)?;
            written.push(path.to_string_lossy().into_owned());
        }
        Ok(written)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    match fs::metadata(path)? {
        file if !file.is_file() => Err(io::Error::other("it is not a regular file")),
        file if file.len() > MAX_BYTES => Err(io::Error::other("it is past the limit of 16 MiB")),
        _ => fs::read(path),
    }
}
