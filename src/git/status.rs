//! What a worktree holds that is not staged yet.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Git, Worktree};
use crate::error::Result;

#[derive(Debug, Default, PartialEq)]
pub struct Edit {
    pub path: PathBuf,
    pub is_untracked: bool,
    /// It is new in the index, and the file is as the index has it.
    pub is_staged: bool,
    pub is_deleted: bool,
    /// It is a repository of its own.
    pub is_gitlink: bool,
    pub is_unmerged: bool,
}

#[derive(Default)]
pub struct Status {
    /// `None` when detached.
    pub branch: Option<String>,
    /// The paths whose files differ from the index, and those that the index adds.
    pub edits: Vec<Edit>,
}

impl Worktree {
    pub fn unstaged(&self) -> Result<Status> {
        let records = Git::at(&self.path)
            .args(["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"])
            .args(["--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"])
            .bytes()?;
        Ok(parse(&records))
    }
}

fn parse(records: &[u8]) -> Status {
    let mut status = Status::default();
    let path_of = |bytes: &[u8]| -> PathBuf {
        OsStr::from_bytes(bytes.strip_suffix(b"/").unwrap_or(bytes)).into()
    };
    for record in records.split(|byte| *byte == 0) {
        let fields = match record.first() {
            Some(b'1') => 9,
            Some(b'u') => 11,
            Some(b'#') => 3,
            _ => 2,
        };
        match record.splitn(fields, |byte| *byte == b' ').collect::<Vec<_>>()[..] {
            [b"#", b"branch.head", name] if name != b"(detached)" => {
                status.branch = Some(String::from_utf8_lossy(name).into_owned());
            }
            [b"?", path] => status.edits.push(Edit {
                path: path_of(path),
                is_untracked: true,
                is_gitlink: path.ends_with(b"/"),
                ..Edit::default()
            }),
            [b"1", [staged, b'.'], ..] if *staged != b'A' => {}
            // The last mode of each kind of record is that of the working file.
            [kind @ b"1", letters, _, _, _, mode, _, _, path]
            | [kind @ b"u", letters, _, _, _, _, mode, _, _, _, path] => status.edits.push(Edit {
                path: path_of(path),
                is_untracked: false,
                is_staged: letters == b"A.",
                is_deleted: mode == b"000000",
                is_gitlink: mode == b"160000",
                is_unmerged: kind == b"u",
            }),
            _ => {}
        }
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_record_is_read() {
        let status = parse(
            b"# branch.head a/b\x001 .D N... 100644 100644 000000 1 1 a b\x00\
              1 M. N... 100644 100644 100644 1 2 staged\x001 A. N... 000000 100644 100644 0 2 new\x00\
              u UU N... 100644 100644 100644 100644 1 2 3 both\x00? sub/\x00",
        );
        assert_eq!(status.branch.as_deref(), Some("a/b"));
        let edit = |path: &str| Edit { path: path.into(), ..Edit::default() };
        assert_eq!(
            status.edits,
            [
                Edit { is_deleted: true, ..edit("a b") },
                Edit { is_staged: true, ..edit("new") },
                Edit { is_unmerged: true, ..edit("both") },
                Edit { is_untracked: true, is_gitlink: true, ..edit("sub") },
            ]
        );
    }
}
