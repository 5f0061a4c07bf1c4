//! A scratch repository with its own home, and a shell in it that inherits nothing.

use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-ralph");
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A criterion that holds unless the tree has a file called `bug`.
pub const NO_BUG: &str = "test ! -e bug";

/// A criterion that also counts its runs; see `Lab::runs`.
pub const COUNTED: &str = "echo run >> ~/runs; test ! -e bug";

pub struct Lab {
    _dir: TempDir,
    pub home: PathBuf,
    /// Where commands run: the checkout of `main`.
    pub repo: PathBuf,
}

/// A lab as it once was.
pub struct Saved<'a> {
    lab: &'a Lab,
    copy: TempDir,
}

impl Saved<'_> {
    /// Everything in the home folder is as it was, and at the same path.
    pub fn restore(&self) {
        let copy = quote(self.copy.path().to_str().unwrap());
        // The copies have new inodes, which git would take for edits until it has looked.
        self.lab.ok(&format!(
            "cd; rm -rf ./* ./.[!.]*; cp -Rp {copy}/. .; cd {}; git update-index -q --refresh",
            quote(self.lab.repo.to_str().unwrap())
        ));
    }
}

pub struct Run {
    pub script: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "\n$ {}\nexit {}\n--- stdout\n{}--- stderr\n{}",
            self.script, self.code, self.stdout, self.stderr
        )
    }
}

impl Run {
    pub fn of(script: &str, output: &Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            script: script.into(),
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert_ne!(self.code, 0, "{self:?}");
        self
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected {text:?} in {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "unexpected {text:?} in {self:?}"
        );
        self
    }

    /// Exactly this many criteria passed, no verdict failed, and no verdict came from the cache.
    #[track_caller]
    pub fn passes(self, criteria: usize) -> Self {
        let lines = self.stdout.lines().chain(self.stderr.lines());
        let passed =
            lines.filter(|line| line.starts_with("[verify] ") && line.ends_with("): PASS"));
        assert_eq!(passed.count(), criteria, "criteria that passed in {self:?}");
        self.says("VERIFICATION PASSED")
            .never_says("VERIFICATION FAILED")
            .never_says("[verify] Cached:")
    }

    /// The last lines of stdout.
    #[track_caller]
    pub fn ends_with(self, lines: &str) -> Self {
        assert!(
            self.stdout.ends_with(&format!("{lines}\n")),
            "expected stdout to end with {lines:?} in {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// The last command in backticks that the output suggests.
    #[track_caller]
    pub fn suggestion(&self) -> String {
        let all = format!("{}{}", self.stdout, self.stderr);
        let quoted = all.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
        quoted
            .filter(|text| text.starts_with("git "))
            .last()
            .unwrap_or_else(|| panic!("no command in {self:?}"))
            .to_owned()
    }
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A prefix with which file modes bind a command even if the tests run as root, where it needs `setpriv`.
pub fn unprivileged() -> &'static str {
    match rustix::process::geteuid().is_root() {
        true => "setpriv --inh-caps=-all --bounding-set=-all",
        false => "",
    }
}

pub fn can_confine() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        Command::new(BINARY).args(["confine", "--", "true"]).output().unwrap().status.success()
    });
    *ANSWER
}

/// Waits for something that another process is about to do. The limit only ends a hung test.
#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_mins(2), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Lab {
    /// A home with an empty folder in it.
    pub fn empty() -> Self {
        Self::inside(TempDir::new().unwrap())
    }

    /// A repository that a confined agent cannot write to, as it can to the temporary folders. `None`
    /// on a machine without confinement, where the test says that it is left out.
    pub fn confined() -> Option<Self> {
        if !can_confine() {
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            // Not through `eprintln!`, whose output is hidden for a test that passes.
            writeln!(std::io::stderr(), "left out, since this machine cannot confine: {test}").ok();
            return None;
        }
        let build = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let temporary = [&std::env::temp_dir(), Path::new("/tmp"), Path::new("/var/tmp")];
        let is_temporary = temporary.iter().any(|folder| build.starts_with(folder));
        let parent = if is_temporary { std::env::home_dir().unwrap() } else { build.to_owned() };
        Some(Self::inside(TempDir::new_in(parent).unwrap()).with_repository(""))
    }

    fn inside(dir: TempDir) -> Self {
        let home = dir.path().canonicalize().unwrap();
        let repo = home.join("repo");
        fs::create_dir_all(&repo).unwrap();
        fs::create_dir_all(home.join("bin")).unwrap();
        std::os::unix::fs::symlink(BINARY, home.join("bin/git-ralph")).unwrap();
        let git = std::env::var_os("RALPH_TEST_GIT")
            .map_or_else(|| which::which("git").unwrap(), PathBuf::from);
        std::os::unix::fs::symlink(git, home.join("bin/git")).unwrap();
        let config = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[core]\neditor = true\n[maintenance]\nauto = false\n[advice]\ndetachedHead = false\n";
        let confine = if can_confine() { "" } else { "[ralph]\nconfine = false\n" };
        fs::write(home.join(".gitconfig"), config.to_owned() + confine).unwrap();
        Self { _dir: dir, home, repo }
    }

    /// A repository with one commit on `main`, made with these `git init` options.
    pub fn init(options: &str) -> Self {
        Self::empty().with_repository(options)
    }

    fn with_repository(self, options: &str) -> Self {
        self.ok(&format!("git init -q {options} && echo base > base.txt && echo notes > notes.txt && git add . && git commit -qm base"));
        self
    }

    pub fn new() -> Self {
        Self::init("")
    }

    /// With the hooks installed.
    pub fn gated() -> Self {
        let lab = Self::new();
        lab.ok("git ralph install");
        lab
    }

    /// Puts programs of this machine on the lab's `PATH`.
    pub fn add_tools(&self, names: &[&str]) {
        for name in names {
            // rustup's own programs would look for the toolchain in the lab's home.
            let beside_cargo = Path::new(env!("CARGO")).with_file_name(name);
            let program = which::which(beside_cargo).or_else(|_| which::which(name));
            let program = program
                .unwrap_or_else(|_| panic!("this test needs {name}; scripts/test installs it"));
            std::os::unix::fs::symlink(program, self.home.join("bin").join(name)).unwrap();
        }
    }

    /// Moves `main`, and the place where commands run, into a linked worktree.
    pub fn linked(mut self) -> Self {
        self.ok("git switch -q --detach && git worktree add -q ../linked main");
        self.repo = self.home.join("linked");
        self
    }

    /// For a table test, which then stages its repository only once.
    pub fn save(&self) -> Saved<'_> {
        let copy = TempDir::new().unwrap();
        self.ok(&format!("cp -Rp ~/. {}", quote(copy.path().to_str().unwrap())));
        Saved { lab: self, copy }
    }

    /// Runs a test from the main worktree, and again from a linked one.
    pub fn in_both(make: fn() -> Self, test: impl Fn(&Self)) {
        test(&make());
        test(&make().linked());
    }

    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/bash");
        command
            .args(["-ec", script])
            .current_dir(&self.repo)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.home.display()))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.home)
            .env("LC_ALL", "C")
            .stdin(Stdio::null());
        command
    }

    pub fn sh(&self, script: &str) -> Run {
        Run::of(script, &self.command(script).output().unwrap())
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Run {
        self.sh(script).exits(0)
    }

    #[track_caller]
    pub fn out(&self, script: &str) -> String {
        self.ok(script).stdout.trim_end().to_owned()
    }

    /// Starts a script in a process group of its own, as a shell starts a job.
    pub fn spawn(&self, script: &str) -> Child {
        self.command(script)
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: &str, body: &str) {
        // Through the shell: a file that this process has open for writing cannot be executed.
        self.ok(&format!("f={}; mkdir -p \"$(dirname \"$f\")\"; printf '#!/bin/sh\\n%s\\n' {} > \"$f\"; chmod +x \"$f\"", quote(path), quote(body)));
    }

    /// A file in the home folder, where criteria leave their traces; empty if absent.
    pub fn trace(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    /// How often a `COUNTED` criterion ran since the last call.
    pub fn runs(&self) -> usize {
        let runs = self.trace("runs").lines().count();
        fs::remove_file(self.home.join("runs")).ok();
        runs
    }

    /// Waits until the process whose id is in `~/NAME` has ended.
    #[track_caller]
    pub fn expect_ended(&self, name: &str) {
        eventually("the process has ended", || !self.is_running(name));
    }

    /// Whether the process whose id is in `~/NAME` runs. One that nobody has reaped does not.
    #[track_caller]
    pub fn is_running(&self, name: &str) -> bool {
        let pid = self.trace(name).trim().parse().unwrap();
        let is_zombie =
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
        rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_ok()
            && !is_zombie
    }

    pub fn rev(&self, revision: &str) -> String {
        self.out(&format!("git rev-parse {}", quote(revision)))
    }

    /// The bead's tip is in the history of `main`.
    #[track_caller]
    pub fn holds(&self, bead: &str) {
        self.is_on_main(bead).exits(0);
    }

    /// Runs a script that must bring the bead's tip into the history of `main`.
    #[track_caller]
    pub fn lands(&self, bead: &str, script: &str) -> Run {
        self.is_on_main(bead).exits(1);
        let run = self.ok(script);
        self.holds(bead);
        run
    }

    fn is_on_main(&self, bead: &str) -> Run {
        self.sh(&format!("git merge-base --is-ancestor {} main", quote(&format!("ralph/{bead}"))))
    }

    /// Commits on the current branch whatever the script changes.
    #[track_caller]
    pub fn commit(&self, script: &str) {
        self.ok(&format!("{script}\ngit add -A && git commit -qm change"));
    }

    pub fn config(&self, toml: &str) {
        self.write(".ralph.toml", toml);
        self.commit("");
    }

    /// Commits on the bead whatever the script changes, starting the bead if need be.
    #[track_caller]
    pub fn work(&self, bead: &str, script: &str) {
        let bead = quote(bead);
        self.ok(&format!("place=$(git ralph start {bead}); cd \"${{place#* in }}\"\n{script}\ngit add -A && git commit -qm 'work on '{bead}"));
    }

    /// Stores a spec from the YAML inside `ralph_spec`.
    #[track_caller]
    pub fn spec(&self, bead: &str, yaml: &str) {
        let inner = yaml.lines().fold(String::new(), |all, line| all + "  " + line + "\n");
        self.ok(&format!(
            "printf %s {} | git ralph spec set {} -F -",
            quote(&format!("---\nralph_spec:\n{inner}---\n")),
            quote(bead)
        ));
    }

    /// Stores a spec from the items of `acceptance_criteria`.
    #[track_caller]
    pub fn criteria(&self, bead: &str, items: &str) {
        self.spec(bead, &format!("acceptance_criteria:\n{items}"));
    }

    /// A bead with one commit and one required criterion.
    #[track_caller]
    pub fn bead(&self, bead: &str, script: &str, command: &str) {
        self.work(bead, script);
        self.ok(&format!("git ralph spec add {} {}", quote(bead), quote(command)));
    }

    pub fn green(&self, bead: &str) {
        self.bead(bead, &format!("echo work > {}", quote(&format!("{bead}.txt"))), COUNTED);
    }

    pub fn red(&self, bead: &str) {
        self.bead(
            bead,
            &format!("echo work > {}; echo x > bug", quote(&format!("{bead}.txt"))),
            COUNTED,
        );
    }

    /// Adds a bare `origin` that has `main`.
    pub fn remote(&self) {
        self.ok("git init -q --bare ~/origin.git && git remote add origin ~/origin.git && git push -qu origin main");
    }

    /// The branches, the index and the working files, to show that nothing changed.
    pub fn snapshot(&self) -> String {
        self.out("git for-each-ref refs/heads refs/notes; git rev-parse --symbolic-full-name HEAD; git status --porcelain -uall; git diff; git diff --cached")
    }
}
