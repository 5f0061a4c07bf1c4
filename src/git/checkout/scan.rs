//! Holding an index against its worktree, in process.
//!
//! git looks each file up by its whole path, and needs a process and a pass of its own for every
//! question. This opens each folder once. It reads no content, so it only ever proves a file
//! untouched.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::index::entry::Mode as EntryMode;
use gix::index::entry::stat::Time;
use gix::index::{Entry, State};
use rustix::fs::{AtFlags, Dir, Mode, OFlags, Stat};

use crate::model::Oid;
use crate::run::in_parallel;

/// Fewer files than this are not worth another thread.
const FILES_PER_THREAD: usize = 2000;

pub struct Gitlink {
    pub path: PathBuf,
    pub commit: Oid,
}

pub struct Index {
    state: State,
    written: Time,
    /// Kept open, so that no later index can be given its inode.
    source: File,
    /// The `tidy` folders of an earlier scan, which need not be listed again.
    pub tidy: HashSet<u64>,
}

/// What a scan looks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Touched,
    Untracked,
    Both,
}

#[derive(Default)]
pub struct Findings {
    /// Tracked files that are gone, or were written to or had their mode changed.
    pub touched: Vec<PathBuf>,
    /// Those that look untouched, but are too new for their times to prove it.
    pub recent: Vec<PathBuf>,
    /// A wholly untracked folder is one entry.
    pub untracked: Vec<PathBuf>,
    /// The stamp of each folder that holds nothing untracked.
    pub tidy: Vec<u64>,
}

impl Findings {
    pub fn and(mut self, more: Self) -> Self {
        self.touched.extend(more.touched);
        self.recent.extend(more.recent);
        self.untracked.extend(more.untracked);
        self.tidy.extend(more.tidy);
        self
    }
}

/// What the index holds directly in one folder, by name. A folder in it has no entry.
type Children<'a> = Vec<(&'a [u8], Option<&'a Entry>)>;

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The folder and the name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|byte| *byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (&[], path),
    }
}

impl Index {
    pub fn read(mut source: File, hash: gix::hash::Kind) -> Option<Self> {
        let time = source.metadata().ok()?.modified().ok()?;
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes).ok()?;
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let (state, _checksum) = State::from_bytes(&bytes, time.into(), hash, options).ok()?;
        Some(Self { state, written: time.try_into().ok()?, source, tidy: HashSet::new() })
    }

    /// Whether this is still the index at `path`. git replaces one rather than writing into it.
    pub fn is_at(&self, path: &Path) -> bool {
        matches!((self.source.metadata(), path.metadata()), (Ok(was), Ok(now)) if was.ino() == now.ino())
    }

    fn folders(&self) -> HashMap<&[u8], Children<'_>> {
        let mut folders: HashMap<&[u8], Children<'_>> = HashMap::from([(&[][..], Vec::new())]);
        let mut entries = self
            .state
            .entries()
            .iter()
            .map(|entry| (split(entry.path(&self.state)), entry))
            .peekable();
        while let Some(&((folder, _), _)) = entries.peek() {
            let mut path = folder;
            let mut is_new = !folders.contains_key(path);
            let children = folders.entry(folder).or_default();
            while let Some(((_, name), entry)) = entries.next_if(|((next, _), _)| *next == folder) {
                children.push((name, Some(entry)));
            }
            while is_new {
                let (parent, name) = split(path);
                is_new = !folders.contains_key(parent);
                folders.entry(parent).or_default().push((name, None));
                path = parent;
            }
        }
        folders
    }

    /// Looks into the tracked folders that `wanted` accepts, and makes a read-only one writable again.
    /// `None` if one is not what the index says: gone, unreadable, a link, or listing a tracked name
    /// in another spelling.
    pub fn scan(
        &self,
        root: &Path,
        question: Question,
        wanted: impl Fn(&Path) -> bool,
    ) -> Option<Findings> {
        let folders: Vec<_> =
            self.folders().into_iter().filter(|(folder, _)| wanted(as_path(folder))).collect();
        let files: usize = folders.iter().map(|(_, children)| children.len()).sum();
        let jobs = match files / FILES_PER_THREAD {
            0 | 1 => 1,
            shares => std::thread::available_parallelism().map_or(1, usize::from).min(shares),
        };
        let found = in_parallel(&folders, jobs, |_, (folder, children)| {
            self.scan_folder(root, as_path(folder), children, question)
        });
        found.into_iter().try_fold(Findings::default(), |all, one| Some(all.and(one?)))
    }

    pub fn blob_at(&self, path: &Path) -> Option<String> {
        Some(self.state.entry_by_path(path.as_os_str().as_bytes().into())?.id.to_string())
    }

    /// The paths that `wanted` accepts, given each one's bytes and whether it is a link.
    pub fn paths(&self, wanted: impl Fn(&[u8], bool) -> bool) -> Vec<PathBuf> {
        let entries = self.state.entries().iter();
        entries
            .filter(|entry| wanted(entry.path(&self.state), entry.mode == EntryMode::SYMLINK))
            .map(|entry| as_path(entry.path(&self.state)).into())
            .collect()
    }

    pub fn gitlinks(&self) -> Vec<Gitlink> {
        let links = self.state.entries().iter().filter(|entry| entry.mode.is_submodule());
        links
            .map(|entry| Gitlink {
                path: as_path(entry.path(&self.state)).into(),
                commit: Oid::from_library(&entry.id),
            })
            .collect()
    }

    fn scan_folder(
        &self,
        root: &Path,
        folder: &Path,
        children: &Children<'_>,
        question: Question,
    ) -> Option<Findings> {
        // Only the last part is not followed, but each folder above is scanned too.
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let dir = rustix::fs::open(root.join(folder), flags, Mode::empty()).ok()?;
        let stat = rustix::fs::fstat(&dir).ok()?;
        let mode = Mode::from_raw_mode(stat.st_mode);
        if !mode.contains(Mode::RWXU) {
            rustix::fs::fchmod(&dir, mode | Mode::RWXU).ok()?;
        }
        let mut findings = Findings::default();
        if question != Question::Untracked {
            for (name, entry) in children {
                let Some(entry) = entry.filter(|entry| !entry.mode.is_submodule()) else {
                    continue;
                };
                let stat = rustix::fs::statat(&dir, *name, AtFlags::SYMLINK_NOFOLLOW);
                if !stat.is_ok_and(|stat| is_as_recorded(entry, &stat)) {
                    findings.touched.push(folder.join(as_path(name)));
                } else if entry.stat.mtime.max(entry.stat.ctime) >= self.written {
                    findings.recent.push(folder.join(as_path(name)));
                }
            }
        }
        if question != Question::Touched {
            let stamp = self.stamp(&stat, children);
            if !stamp.is_some_and(|stamp| self.tidy.contains(&stamp)) {
                findings.untracked = strangers(dir, folder, children)?;
            }
            findings.tidy.extend(stamp.filter(|_| findings.untracked.is_empty()));
        }
        Some(findings)
    }

    /// A value that changes when a name comes into a folder or leaves it, on the disk or in the
    /// index. `None` if the folder is so new that the next change could get the same time.
    fn stamp(&self, folder: &Stat, children: &Children<'_>) -> Option<u64> {
        let secs = folder.st_ctime.try_into().ok()?;
        let nsecs = folder.st_ctime_nsec.try_into().ok()?;
        let mut hasher = DefaultHasher::new();
        (folder.st_ino, secs, nsecs).hash(&mut hasher);
        children.iter().for_each(|(name, _)| name.hash(&mut hasher));
        (Time { secs, nsecs } < self.written).then(|| hasher.finish())
    }
}

#[allow(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "an index holds the low 32 bits, of types that differ between platforms"
)]
fn is_as_recorded(entry: &Entry, now: &Stat) -> bool {
    let was = &entry.stat;
    was.mtime == Time { secs: now.st_mtime as u32, nsecs: now.st_mtime_nsec as u32 }
        && was.ctime == Time { secs: now.st_ctime as u32, nsecs: now.st_ctime_nsec as u32 }
        && was.size == now.st_size as u32
        && was.ino == now.st_ino as u32
        // A size of zero is how git marks a change that left the times as they were.
        && (was.size != 0 || entry.id.is_empty_blob())
}

/// What a folder holds besides its tracked children.
fn strangers(dir: OwnedFd, folder: &Path, children: &Children<'_>) -> Option<Vec<PathBuf>> {
    let mut tracked: Vec<&[u8]> = children.iter().map(|(name, _)| *name).collect();
    tracked.sort_unstable();
    let mut seen = 0;
    let mut untracked = Vec::new();
    for entry in Dir::new(dir).ok()? {
        let entry = entry.ok()?;
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            b".git" if folder.as_os_str().is_empty() => {}
            name if tracked.binary_search(&name).is_ok() => seen += 1,
            name => untracked.push(folder.join(as_path(name))),
        }
    }
    // Where a file system folds case or accents, a stranger may be the missing name itself.
    (seen == tracked.len()).then_some(untracked)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::git::Git;

    /// A worktree, and its index as if it had been written at `time`.
    fn indexed(time: SystemTime) -> (tempfile::TempDir, Index) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("a/b/c")).unwrap();
        for (file, content) in [("a.txt", "x"), ("a/b/c/deep", "x"), ("a/empty", ""), ("z", "x")] {
            fs::write(dir.path().join(file), content).unwrap();
        }
        for args in [&["init", "-q", "--object-format=sha1"][..], &["add", "--force", "."]] {
            Git::at(dir.path()).env("GIT_CONFIG_GLOBAL", "/dev/null").args(args).run().unwrap();
        }
        let file = File::open(dir.path().join(".git/index")).unwrap();
        file.set_modified(time).unwrap();
        (dir, Index::read(file, gix::hash::Kind::Sha1).unwrap())
    }

    fn later() -> SystemTime {
        SystemTime::now() + Duration::from_hours(1)
    }

    fn sorted(mut paths: Vec<PathBuf>) -> String {
        paths.sort();
        paths.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_what_changed_is_named() {
        let (dir, index) = indexed(later());
        fs::create_dir_all(dir.path().join("a/new/folder")).unwrap();
        for file in ["a/b/c/deep", "a/b/stray"] {
            fs::write(dir.path().join(file), "other").unwrap();
        }
        let found = index.scan(dir.path(), Question::Both, |_| true).unwrap();
        assert_eq!([sorted(found.touched), sorted(found.recent)], ["a/b/c/deep", ""]);
        assert_eq!(sorted(found.untracked), "a/b/stray a/new");
    }

    #[test]
    fn files_as_new_as_the_index_are_not_vouched_for() {
        let (dir, index) = indexed(SystemTime::now() - Duration::from_hours(1));
        let found = index.scan(dir.path(), Question::Touched, |_| true).unwrap();
        assert_eq!(sorted(found.recent), "a/b/c/deep a/empty a.txt z");
    }

    #[test]
    fn a_folder_is_tidy_only_if_it_has_no_stranger_and_is_older_than_the_index() {
        let tidy =
            |dir: &Path, index: &Index| index.scan(dir, Question::Both, |_| true).unwrap().tidy;
        let (dir, index) = indexed(later());
        fs::write(dir.path().join("a/stray"), "").unwrap();
        assert_eq!(tidy(dir.path(), &index).len(), 3);
        let (dir, index) = indexed(SystemTime::now() - Duration::from_hours(1));
        assert!(tidy(dir.path(), &index).is_empty());
    }

    #[test]
    fn a_name_in_another_spelling_is_never_called_untracked() {
        let (dir, index) = indexed(later());
        fs::rename(dir.path().join("z"), dir.path().join("Z")).unwrap();
        assert!(index.scan(dir.path(), Question::Untracked, |_| true).is_none());
    }
}
