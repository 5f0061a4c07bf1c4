//! Spec files, and braces and brackets in path patterns.

use crate::lab::Lab;

#[test]
fn a_folder_with_braces_or_brackets_in_its_name_is_protected() {
    for folder in ["{{name}}", "app/[id]"] {
        let lab = Lab::new();
        lab.work("x", &format!("mkdir -p '{folder}'; touch '{folder}/file'"));
        lab.spec("x", &format!("protect: ['{folder}/']\nacceptance_criteria:\n- command: 'true'"));
        lab.sh("git ralph merge x").exits(1).says(&format!("{folder}/file"));
    }
}

#[test]
fn files_are_copied_by_a_pattern_with_braces() {
    let lab = Lab::new();
    lab.write(".gitignore", "*.env\n");
    lab.config("copy = ['{a,b}.env', '{{name}}/', '[id]/*.env']\n");
    lab.ok("mkdir '{{name}}' '[id]'; touch a.env b.env c.env '{{name}}/d.env' '[id]/e.env'");
    lab.bead("x", "touch x", "find . -name '*.env' | sort > ~/found");
    lab.ok("git ralph verify x");
    assert_eq!(lab.trace("found"), "./[id]/e.env\n./a.env\n./b.env\n./{{name}}/d.env\n");
}

#[test]
fn only_a_yaml_file_may_leave_its_first_rule_unclosed() {
    let lab = Lab::new();
    lab.work("x", "touch x");
    let yaml = "ralph_spec:\r\n  acceptance_criteria:\r\n    - command: test -e x";
    for (file, opening) in
        [("a.yaml", "---\n"), ("b.YML", "\u{feff}# Mine\r\n%YAML 1.2\r\n---\r\n")]
    {
        lab.write(file, format!("{opening}{yaml}"));
        lab.ok(&format!("git ralph spec set x -F {file}; git ralph verify --no-cache x")).passes(1);
    }
    lab.sh("mv a.yaml a.md; git ralph spec check -F a.md").exits(2).says("never closed");
}

#[test]
fn input_without_end_meets_the_limit() {
    let lab = Lab::new();
    for command in [
        "spec check -F /dev/zero",
        "spec set x -F - < /dev/zero",
        "spec import x -F /dev/zero",
        "spec import --all -F /dev/zero",
        "start x -F /dev/zero",
        "verify --request /dev/zero",
        "loop start x --agent true --prompt-file /dev/zero",
    ] {
        lab.sh(&format!("ulimit -v 4000000; git ralph {command}")).exits(2).says("limit of");
    }
}
