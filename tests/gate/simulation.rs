//! Random merges, kills, resets and edits, from fixed seeds. Four promises hold after each step: main
//! holds only what passed, nothing of the user's is lost, a kill needs no repair, and a green bead can
//! land.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::lab::Lab;

const STRATEGIES: &[&str] = &["", "--no-ff", "--squash", "--rebase --cleanup", "--squash --push"];

#[derive(Clone, Debug)]
enum Step {
    Red,
    /// A bead that passes until `rival` is committed on main.
    Fragile,
    Rival,
    Merge(&'static str),
    /// The merge is killed before this call of git.
    Kill(&'static str, usize),
    Reset,
    Edit,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let how = || prop::sample::select(STRATEGIES);
    let step = prop_oneof![
        1 => Just(Step::Red),
        2 => Just(Step::Fragile),
        1 => Just(Step::Rival),
        2 => how().prop_map(Step::Merge),
        3 => (how(), 15..70_usize).prop_map(|(how, call)| Step::Kill(how, call)),
        2 => Just(Step::Reset),
        1 => Just(Step::Edit),
    ];
    prop::collection::vec(step, 10..14)
}

fn play(steps: &[Step]) {
    let lab = Lab::gated();
    lab.remote();
    lab.script("../shim/git", "echo >> ~/calls; [ $(wc -l < ~/calls) -ne $KILL_AT ] || kill -KILL $(cat ~/merge); exec ~/bin/git \"$@\"");
    let mut edits = String::new();
    for (number, step) in steps.iter().enumerate() {
        let before = lab.rev("main");
        let name = format!("b{number}");
        let green = || lab.bead(&name, &format!("touch {name}"), "true");
        match step {
            Step::Red => lab.bead(&name, &format!("touch red-{name}"), "false"),
            Step::Fragile => lab.bead(&name, &format!("touch fragile-{name}"), "test ! -e rival"),
            Step::Rival => _ = lab.sh("touch rival; git add rival; git commit -qm rival rival"),
            Step::Merge(how) => _ = lab.sh(&format!("git ralph merge --all {how}")),
            Step::Kill(how, call) => {
                green();
                lab.sh(&format!(": > ~/calls; echo $$ > ~/merge; KILL_AT={call} PATH=~/shim:$PATH exec git-ralph merge {name} {how}"));
                lab.ok(&format!("git ralph merge {name}; test -e {name}; git ralph summary"));
            }
            Step::Reset => _ = lab.ok("git reset -q --keep origin/main"),
            Step::Edit => {
                edits += &name;
                lab.write("mine", &edits);
            }
        }
        let gained = lab.out(&format!("git diff --name-only --diff-filter=A {before} main"));
        assert!(!gained.contains("red-"), "a red bead landed in step {number}");
        let has_rival = lab.repo.join("rival").exists();
        assert!(
            !(has_rival && gained.contains("fragile-")),
            "a broken bead landed in step {number}"
        );
        let dirt = lab.out("git status --porcelain; cat mine 2>/dev/null || true");
        assert_eq!(
            dirt,
            if edits.is_empty() { String::new() } else { format!("?? mine\n{edits}") }
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_four_promises_hold_after_every_step(steps in steps()) {
        play(&steps);
    }
}
