//! Finding a test's own file on disk, from what its runner says about it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashMapExt};

/// Where a project keeps the files that dotted names stand for, and their extension.
const SOURCE_FOLDERS: [(&str, &str); 7] = [
    ("", "py"),
    ("tests", "py"),
    ("test", "py"),
    ("src/test/java", "java"),
    ("src/test/kotlin", "kt"),
    ("src/test/groovy", "groovy"),
    ("src/test/scala", "scala"),
];

pub struct Sources {
    root: PathBuf,
    /// Where the command runs.
    pub dir: PathBuf,
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Nothing but a regular file is opened: a pipe would never end.
fn content(path: &Path) -> Option<String> {
    path.is_file().then(|| fs::read_to_string(path).ok())?
}

impl Sources {
    pub fn new(root: &Path, cwd: Option<&str>) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Self { dir: root.join(cwd.unwrap_or_default()).components().collect(), root }
    }

    /// A folder and those above it in the tree. Runners name files from a workspace's top.
    fn upwards<'a>(&'a self, from: &'a Path) -> impl Iterator<Item = &'a Path> {
        from.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }

    /// A file of the tree as git names it; any other as the runner did.
    pub fn seen_from_root(&self, file: &str) -> String {
        let mut places = self.upwards(&self.dir).map(|folder| folder.join(file));
        let path: PathBuf =
            places.find(|path| path.exists()).unwrap_or_else(|| file.into()).components().collect();
        match path.strip_prefix(&self.root) {
            Ok(inside) => text_of(inside),
            Err(_) => file.trim_start_matches("./").to_owned(),
        }
    }

    /// The text of a file that a runner names.
    pub fn content(&self, file: &str) -> Option<String> {
        content(&self.dir.join(file))
    }

    /// What a name must lose to be the same in every worktree.
    pub fn root_prefix(&self) -> String {
        text_of(&self.root) + "/"
    }

    /// Looks classes up for a report that lies in the folder `near`.
    pub fn classes(&self, near: &Path) -> Classes<'_> {
        let mut folders = Vec::new();
        for base in self.upwards(&self.dir).chain(self.upwards(near)) {
            for (folder, extension) in SOURCE_FOLDERS {
                let entry = (base.join(folder), extension);
                if !folders.contains(&entry) && entry.0.is_dir() {
                    folders.push(entry);
                }
            }
        }
        Classes { sources: self, folders, known: HashMap::new(), on_disk: HashMap::new() }
    }

    /// cargo names a test binary's source from its package, without saying where that is. The
    /// list of sources that rustc leaves beside the binary names it from the workspace.
    pub fn rust_file(&self, source: &str, binary: &str) -> String {
        let listed = content(&self.dir.join(format!("{binary}.d"))).and_then(|rules| {
            let files = rules.lines().next()?.split_once(": ")?.1.replace("\\ ", "\0");
            let mut files = files.split(' ').map(|file| file.replace('\0', " "));
            files.find(|file| Path::new(file).ends_with(source))
        });
        listed.unwrap_or_else(|| source.to_owned())
    }

    /// The file of each function in the test files of a Go package.
    pub fn go_files(&self, package: &str) -> HashMap<String, String> {
        let folder = self.upwards(&self.dir).find_map(|folder| {
            let manifest = content(&folder.join("go.mod"))?;
            let module = manifest.lines().find_map(|line| line.strip_prefix("module "))?;
            let module = module.split_whitespace().next()?.trim_matches('"');
            Some(folder.join(Path::new(package).strip_prefix(module).ok()?))
        });
        let entries = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
        let mut files: Vec<String> = entries.flatten().map(|file| text_of(&file.path())).collect();
        files.retain(|file| file.ends_with("_test.go"));
        files.sort();
        let mut found = HashMap::new();
        for file in files {
            let source = content(Path::new(&file)).unwrap_or_default();
            let heads = source.lines().filter_map(|line| line.strip_prefix("func "));
            for (name, _) in heads.filter_map(|head| head.split_once('(')) {
                found.insert(name.to_owned(), file.clone());
            }
        }
        found
    }
}

/// A class's file, and the rest of its name inside that file.
type Class = Option<(String, String)>;

/// Turns `tests.test_cart.TestSum` into `tests/test_cart.py` and `TestSum`.
pub struct Classes<'a> {
    sources: &'a Sources,
    folders: Vec<(PathBuf, &'static str)>,
    known: HashMap<String, Class>,
    /// What is at each path that was tried. The classes of one file all try the same ones.
    on_disk: HashMap<OsString, Option<fs::FileType>>,
}

impl Classes<'_> {
    pub fn find(&mut self, class: &str) -> Option<(&str, &str)> {
        if !self.known.contains_key(class) {
            let found = self.search(class);
            self.known.insert(class.to_owned(), found);
        }
        self.known[class].as_ref().map(|(file, rest)| (file.as_str(), rest.as_str()))
    }

    fn search(&mut self, class: &str) -> Class {
        // Vitest's class is the file itself.
        if class.contains('.') && self.sources.dir.join(class).is_file() {
            return Some((class.to_owned(), String::new()));
        }
        let parts: Vec<&str> = class.split(['.', '$']).collect();
        if parts.iter().any(|part| part.is_empty() || part.contains('/')) {
            return None;
        }
        let mut kind_of = |path: &Path| {
            let kind = || path.metadata().ok().map(|metadata| metadata.file_type());
            *self.on_disk.entry(path.into()).or_insert_with(kind)
        };
        self.folders.iter().find_map(|(folder, extension)| {
            let mut folder = folder.clone();
            let mut found = None;
            for (at, part) in parts.iter().enumerate() {
                let file = folder.join(format!("{part}.{extension}"));
                if kind_of(&file).is_some_and(|kind| kind.is_file()) {
                    found = Some((text_of(&file), parts[at + 1..].join("::")));
                }
                folder.push(part);
                if !kind_of(&folder).is_some_and(|kind| kind.is_dir()) {
                    break;
                }
            }
            found
        })
    }
}
