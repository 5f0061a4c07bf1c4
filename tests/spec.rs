//! Braces and brackets in path patterns.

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
