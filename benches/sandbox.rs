//! A scratch home, commands in it, and a stopwatch.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Sandbox {
    _dir: tempfile::TempDir,
    pub home: PathBuf,
    path: String,
}

/// One thing to time.
pub struct Contender<'a> {
    pub name: &'a str,
    pub dir: &'a Path,
    /// Untimed, before each round; `$ROUND` counts from 0.
    pub prepare: &'a str,
    /// Timed together, each split at spaces and started without a shell. `{}` is the round, and
    /// `{side}` alternates between `a` and `b`.
    pub commands: &'a [&'a str],
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap();
        fs::create_dir(home.join("bin")).unwrap();
        let binary =
            std::env::var_os("RALPH_BIN").unwrap_or(env!("CARGO_BIN_EXE_git-ralph").into());
        let binary = fs::canonicalize(binary).expect("RALPH_BIN names no file");
        std::os::unix::fs::symlink(binary, home.join("bin/git-ralph")).unwrap();
        let git = which::which("git").unwrap();
        let path =
            format!("{}/bin:{}:/usr/bin:/bin", home.display(), git.parent().unwrap().display());
        let config = "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        Self { _dir: dir, home, path }
    }

    fn command(&self, dir: &Path, program: &str) -> Command {
        let mut command = Command::new(which::which_in(program, Some(&self.path), dir).unwrap());
        command
            .current_dir(dir)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", &self.path)
            .stdin(Stdio::null());
        command
    }

    pub fn feed(&self, dir: &Path, script: &str, input: &str) -> String {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        file.rewind().unwrap();
        let output = self.command(dir, "bash").args(["-ec", script]).stdin(file).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success(),
            "{script}\n{stdout}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        stdout.trim().to_owned()
    }

    pub fn sh(&self, dir: &Path, script: &str) -> String {
        self.feed(dir, script, "")
    }

    /// Median milliseconds of each contender.
    pub fn race<const N: usize>(&self, rounds: usize, contenders: [Contender<'_>; N]) -> [f64; N] {
        self.laps(rounds, contenders).map(|mut times| median(&mut times))
    }

    /// Each contender's milliseconds in each round. They take turns, so that noise falls on all
    /// alike, and two more rounds warm up first.
    pub fn laps<const N: usize>(
        &self,
        rounds: usize,
        contenders: [Contender<'_>; N],
    ) -> [Vec<f64>; N] {
        const WARM_UP: usize = 2;
        let mut times: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
        for round in 0..WARM_UP + rounds {
            for (contender, times) in contenders.iter().zip(&mut times) {
                if !contender.prepare.is_empty() {
                    self.sh(contender.dir, &format!("ROUND={round}\n{}", contender.prepare));
                }
                times.push(
                    contender
                        .commands
                        .iter()
                        .map(|line| self.time(contender.dir, line, round))
                        .sum(),
                );
            }
        }
        let times = times.map(|mut times| times.split_off(WARM_UP));
        for (contender, times) in contenders.into_iter().zip(&times) {
            println!("{:9.1} ms  {}", median(&mut times.clone()), contender.name);
        }
        times
    }

    /// The median CPU milliseconds of each script, those of its children included. Each is a pair
    /// of a folder and what to run there, after the untimed `prepare`. They take turns.
    pub fn cpu<const N: usize>(
        &self,
        rounds: usize,
        prepare: &str,
        scripts: [(&Path, &str); N],
    ) -> [f64; N] {
        let mut times: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
        for round in 0..rounds {
            for ((dir, script), times) in scripts.iter().zip(&mut times) {
                let measured = format!(
                    "ROUND={round}; TIMEFORMAT='%3U %3S'\n{prepare}
                     {{ time {{ {script}; }} >~/output 2>&1; }} 2>~/time || {{ tail ~/output; false; }}"
                );
                self.sh(dir, &measured);
                let seconds = fs::read_to_string(self.home.join("time")).unwrap();
                times.push(
                    seconds.split_whitespace().map(|it| it.parse::<f64>().unwrap() * 1e3).sum(),
                );
            }
        }
        times.map(|mut times| median(&mut times))
    }

    fn time(&self, dir: &Path, line: &str, round: usize) -> f64 {
        let line = line.replace("{}", &round.to_string()).replace("{side}", ["a", "b"][round % 2]);
        let mut words = line.split(' ');
        let mut command = self.command(dir, words.next().unwrap());
        command.args(words);
        let started = Instant::now();
        let output = command.output().unwrap();
        let elapsed = started.elapsed();
        assert!(output.status.success(), "{line}: {output:?}");
        elapsed.as_secs_f64() * 1000.0
    }
}

pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints a figure beside the most that it may be.
pub fn at_most(what: &str, value: f64, limit: f64) {
    println!(
        "   {}  {what}: {value:.2} (at most {limit})",
        if value <= limit { "met " } else { "MISS" }
    );
}

pub fn at_least(what: &str, value: f64, limit: f64) {
    println!(
        "   {}  {what}: {value:.2} (at least {limit})",
        if value >= limit { "met " } else { "MISS" }
    );
}
