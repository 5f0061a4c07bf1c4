//! Memory, a large suite, `status`, `report` and the loop.

use std::fs;

use crate::repos::{LARGE, TINY};
use crate::sandbox::{Contender, Sandbox, at_most, median};

/// Linux only: it reads the kernel's high-water mark for our process.
pub fn memory(sandbox: &Sandbox) {
    let repo = sandbox.repo("repo", TINY, 1);
    sandbox.beads(
        &repo,
        1,
        1,
        "head -c 1000000000 <(yes 'a line of output'); grep VmHWM /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/status > ~/peak",
    );
    let kilobytes: f64 =
        sandbox.sh(&repo, "git ralph verify b0 >/dev/null; tr -dc 0-9 < ~/peak").parse().unwrap();
    at_most("peak MB while a criterion prints 1 GB", kilobytes * 1024.0 / 1e6, 50.0);
}

/// What reading and guarding 100,000 tests adds to a suite of one. In each round the bead changes a
/// test and the code, so the whole overlay runs too. Linux only: other systems give the peak in another unit.
pub fn suite(sandbox: &Sandbox) {
    const CONFIG: &str = "[tests]\npaths = ['tests/']\n[[criteria]]\ntype = 'test'\n\
        command = 'cp ~/$SIZE.xml report.xml'\njunit = 'report.xml'\n";
    const VERIFY: &str = "git ralph verify b0";
    const WORK: &str = "cd ../work-${PWD##*-}; echo $RANDOM$ROUND | tee code > tests/test_m0.py; git add .; git commit -qm work";
    let [small, large] = [1, 100_000].map(|size| {
        let case = |n: usize| {
            let (module, class) = (n / 100, n / 10);
            format!(
                "<testcase classname='tests.test_m{module}.TestC{class}' name='test_handles_input[case-{n}]' time='0.001'/>"
            )
        };
        let report = format!("<testsuite>{}</testsuite>", (0..size).map(case).collect::<String>());
        fs::write(sandbox.home.join(format!("{size}.xml")), report).unwrap();
        let repo = sandbox.repo(&format!("suite-{size}"), TINY, 1);
        let script = format!(
            "cat > .ralph.toml; mkdir tests; for n in $(seq 0 999); do echo > tests/test_m$n.py; done
             sed -i 's/$SIZE/{size}/' .ralph.toml; git add .; git commit -qm suite"
        );
        sandbox.feed(&repo, &script, CONFIG);
        sandbox.beads(&repo, 1, 1, "true");
        sandbox.sh(&repo, &format!("git worktree add -q ../work-{size} ralph/b0"));
        repo
    });
    let verify = |name, dir| Contender { name, dir, prepare: WORK, commands: &[VERIFY] };
    let [one, many] =
        sandbox.race(7, [verify("verify, 1 test", &small), verify("100,000 tests", &large)]);
    at_most("seconds added", (many - one) / 1000.0, 1.0);
    let peak = format!(
        "({WORK}); python3 -c 'import os; print(os.wait4(os.spawnlp(os.P_NOWAIT, \"sh\", \"sh\", \"-c\", \"{VERIFY} >/dev/null\"), 0)[2].ru_maxrss)'"
    );
    let [one, many] = [small, large].map(|repo| sandbox.sh(&repo, &peak).parse::<f64>().unwrap());
    at_most("peak MB added", (many - one) * 1024.0 / 1e6, 100.0);
}

pub fn status(sandbox: &Sandbox) {
    let repo = sandbox.repo("repo", 1000, 1);
    sandbox.beads(&repo, 200, 200, "true");
    let status =
        |name, prepare| Contender { name, dir: &repo, prepare, commands: &["git ralph status"] };
    let moved = "echo $ROUND > counter; git add counter; git commit -qm next";
    let [cold, _] = sandbox.race(
        7,
        [status("status of 200 beads, right after the target moved", moved), status("again", "")],
    );
    at_most("seconds", cold / 1000.0, 1.0);
}

pub fn report(sandbox: &Sandbox) {
    let repo = sandbox.repo("repo", TINY, 1);
    let dir = repo.join("docs/feature/big/verification");
    fs::create_dir_all(&dir).unwrap();
    for (index, name) in ["v-build", "v-tests", "v-tasks", "v-feature"].into_iter().enumerate() {
        let mut text = "# Verification\n\n## Status\n\nPASS\n\n## Issues Found\n\n".to_owned();
        for n in index * 2500..(index + 1) * 2500 {
            let severity = ["Critical", "High", "Medium", "Low"][n % 4];
            text += &format!(
                "### [Severity: {severity}] Handler h{n} drops case c{n}\n\n- **What:** Task {} misses input i{n}\n- **Where:** `src/m{}.rs`\n\n",
                n % 50,
                n % 500
            );
        }
        fs::write(dir.join(format!("{name}.md")), text).unwrap();
    }
    let [time] = sandbox.race(
        5,
        [Contender {
            name: "report of 10,000 findings",
            dir: &repo,
            prepare: "",
            commands: &["git ralph report big"],
        }],
    );
    at_most("seconds", time / 1000.0, 2.0);
}

/// A young loop and an old one take turns, so that noise falls on both alike. Each agent waits for
/// its turn and changes a file; until it is started again, all is our own work for an iteration,
/// with a verification of `true`.
pub fn iterations(sandbox: &Sandbox) {
    const ROUNDS: usize = 21;
    let spec = "---\nralph_spec:\n  completion_promise: DONE\n  acceptance_criteria:\n    - command: 'true'\n---\nCount.\n";
    let earlier = std::env::var("RALPH_BENCH_EARLIER").ok();
    let mut loops = vec![("late", 490, TINY), ("early", 1, TINY), ("large", 3, LARGE)];
    if earlier.is_some() {
        loops.extend([("old_early", 1, TINY), ("old_large", 3, LARGE)]);
    }
    let mut script = String::new();
    for (name, first, files) in &loops {
        let repo = sandbox.repo(name, *files, 1);
        let program = earlier.as_deref().filter(|_| name.starts_with("old")).unwrap_or("git-ralph");
        sandbox.feed(&repo, &format!("{program} install; {program} start b -F -"), spec);
        let agent = format!(
            "if [ $RALPH_ITERATION -ge {first} ]; then echo > ~/{name}.ready; read < ~/{name}.go; fi; echo $RALPH_ITERATION > counter"
        );
        script += &format!(
            "mkfifo {name}.ready {name}.go; exec {{{name}}}<> {name}.ready
             (cd {name}; {program} loop start b --agent '{agent}' --max-iterations {} >/dev/null) &
             read -t 300 -u ${name}\n",
            first + ROUNDS
        );
    }
    let names = loops.iter().map(|(name, ..)| *name).collect::<Vec<_>>().join(" ");
    script += &format!(
        "for round in $(seq {ROUNDS}); do for name in {names}; do
             started=$EPOCHREALTIME; echo > $name.go; read -t 60 -u ${{!name}}
             echo $((${{EPOCHREALTIME/./}} - ${{started/./}})) >> $name.times
         done; done
         for name in {names}; do echo > $name.go; done; wait"
    );
    sandbox.sh(&sandbox.home, &script);
    let time_of = |name: &str| {
        let times = fs::read_to_string(sandbox.home.join(format!("{name}.times"))).unwrap();
        let mut times: Vec<f64> = times.lines().map(|time| time.parse().unwrap()).collect();
        median(&mut times) / 1000.0
    };
    let [early, late, large] = ["early", "late", "large"].map(time_of);
    println!("{large:9.1} ms  an iteration at 50,000 files");
    if earlier.is_some() {
        at_most("against the earlier binary, 10 files", early / time_of("old_early"), 1.5);
        at_most("against the earlier binary, 50,000 files", large / time_of("old_large"), 1.5);
    }
    at_most("milliseconds an iteration, around iteration 10", early, 100.0);
    at_most("milliseconds an iteration, around iteration 500", late, 100.0);
    at_most("late / early, allowing a tenth for noise", late / early, 1.1);
}

/// CPU time of `loop start --all`, with all its children. Each bead has two prerequisites, and an
/// agent that only makes its file. In the first run the first agent is blocked, so all the others wait.
pub fn backlog(sandbox: &Sandbox) {
    let [small, large] = [100, 1000].map(|size| {
        let repo = sandbox.repo(&format!("backlog-{size}"), TINY, 1);
        let plan = format!(
            r#"git ralph install; for n in $(seq {size}); do
                needs=; [ $n = 1 ] || needs="b$((n / 2)), b$((n > 8 ? n - 8 : 1))"
                printf 'ralph_spec:\n  depends_on: [%s]\n  acceptance_criteria:\n  - command: test -e b%s\n' "$needs" $n |
                    git ralph spec set b$n -F -
            done"#
        );
        sandbox.sh(&repo, &plan);
        [("echo \"<promise>BLOCKED</promise>\"", 4), ("touch $RALPH_BEAD", 0)].map(|(agent, exit)| {
            let start = "git ralph loop start --all --merge --squash --cleanup --prompt Go";
            let script = format!(
                "TIMEFORMAT='%U %S'; {{ time {start} --agent '{agent}' > ~/log 2>&1 || [ $? = {exit} ]; }} 2>&1"
            );
            let spent = sandbox.sh(&repo, &script);
            let seconds: f64 = spent.split(' ').map(|it| it.parse::<f64>().unwrap()).sum();
            println!("{seconds:9.1} s  {size} beads, agent: {agent}");
            seconds
        })
    });
    at_most("1,000 / 100 beads, checked and scheduled", large[0] / small[0], 15.0);
    at_most("1,000 / 100 beads, run and landed", large[1] / small[1], 15.0);
}

/// How often a night runs the whole suite, where each bead brings code and a test.
pub fn evidence(sandbox: &Sandbox) {
    const BEADS: u32 = 20;
    let plan = format!(
        r#"cat > run-tests <<'END'
echo "${{1:-whole}}" >> ~/runs
[ $# != 0 ] || {{ sleep 1; set -- tests/*; }}
code=0
for file; do
    inner=; sh "$file" || {{ inner='<failure/>'; code=1; }}
    echo "<testcase name='$file' file='$file'>$inner</testcase>"
done > ~/cases-$$
{{ echo '<testsuite>'; cat ~/cases-$$; echo '</testsuite>'; }} > report.xml
exit $code
END
        cat > .ralph.toml <<'END'
[tests]
paths = ["tests/"]
[[criteria]]
type = "test"
command = "sh run-tests"
focus = 'sh run-tests "$@"'
junit = "report.xml"
END
        mkdir tests; echo true > tests/old; echo report.xml > .gitignore
        git add -A; git commit -qm suite; git ralph install; : > ~/runs
        stories=$(seq {BEADS} | sed 's/.*/{{"id": "&", "title": "Task &", "dependsOn": []}}/' | paste -sd,)
        echo "{{\"userStories\": [$stories]}}" > ~/prd.json
        git config ralph.agent 'if [ $RALPH_ROLE = review ]; then echo MET 1: seen; exit; fi
            sleep $((5 + RANDOM % 15)); touch $RALPH_BEAD; echo test -e $RALPH_BEAD > tests/$RALPH_BEAD
            echo "<promise>COMPLETE</promise>"'"#
    );
    for jobs in [1, 4] {
        let repo = sandbox.repo(&format!("evidence-{jobs}"), TINY, 1);
        sandbox.sh(&repo, &plan);
        let night = format!(
            "git ralph run ~/prd.json --criterion 'sh run-tests' -j{jobs} > ~/log 2>&1; grep -c whole ~/runs"
        );
        let whole: f64 = sandbox.sh(&repo, &night).trim().parse().unwrap();
        at_most(
            &format!("whole runs for each landed bead, {jobs} at a time"),
            whole / f64::from(BEADS),
            1.5,
        );
    }
}
