//! Completions and man pages.

use crate::lab::Lab;

#[test]
fn bash_completes_commands_flags_and_beads_after_git_ralph() {
    let lab = Lab::new();
    lab.ok("git ralph start beads-1; git ralph completions bash > ~/completion");
    for (words, expected) in [
        ("git ralph ve", "verify"),
        ("git -C . ralph merge --sq", "--squash"),
        ("git ralph spec im", "import"),
        ("git ralph merge --squash be", "beads-1"),
        ("git ralph ho", ""),
    ] {
        let script = format!(
            ". ~/completion; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _git_ralph || true; echo ${{COMPREPLY[*]}}"
        );
        assert_eq!(lab.out(&script), expected);
    }
    lab.ok("git ralph completions zsh").says("#compdef git-ralph").says("The bead:{compadd");
    lab.ok("git ralph completions fish").says("complete -c git-ralph").says("refs/heads/ralph");
}

#[test]
fn there_is_a_man_page_for_every_command() {
    let lab = Lab::empty();
    lab.ok("git ralph man").says(".TH git-ralph 1");
    lab.ok("git ralph man --dir ~/man1; ls ~/man1")
        .says("git-ralph.1")
        .says("git-ralph-spec-import.1")
        .never_says("hook");
}

#[test]
fn an_installed_program_puts_its_page_where_git_looks_for_help() {
    let lab = Lab::new();
    lab.ok("mkdir -p ~/usr/bin; cp ~/bin/git-ralph ~/usr/bin; ~/usr/bin/git-ralph install");
    lab.ok("git ralph man | cmp - ~/usr/share/man/man1/git-ralph.1");
}
