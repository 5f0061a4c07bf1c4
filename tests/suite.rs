//! A project with a small test runner of its own, which notes what each run was given.

use crate::lab::Lab;

/// Each line of a test file is a name and a command, or a name and `skip`.
const RUNNER: &str = r#"echo "${*:-all}" >> ~/runs
[ $# != 0 ] || set -- tests/*.t
code=0
echo '<testsuite>' > report.xml
for file; do
  while read -r name command; do
    if [ "$command" = skip ]; then inner='<skipped/>'
    elif sh -c "$command"; then inner=
    else inner='<failure message="wrong"/>' code=1; fi
    echo "<testcase name='$name' file='$file'>$inner</testcase>" >> report.xml
  done < "$file"
done
echo '</testsuite>' >> report.xml
exit $code"#;

pub const SUITE: &str =
    "[[criteria]]\ntype = 'test'\ncommand = './run-tests'\njunit = 'report.xml'\n";
pub const FOCUS: &str = "focus = './run-tests \"$@\"'\n";
pub const GUARD: &str = "[tests]\npaths = ['tests/']\n";

impl Lab {
    /// The test `adds` in `tests/sum.t` wants 4 in the file `sum`. `clean` in `tests/bug.t` wants no `bug`.
    pub fn with_suite(config: &[&str]) -> Self {
        let lab = Self::gated();
        lab.script("run-tests", RUNNER);
        lab.write("sum", "4\n");
        lab.write("tests/sum.t", "adds grep -q 4 sum\nexists test -e sum\n");
        lab.write("tests/bug.t", "clean test ! -e bug\n");
        lab.write(".gitignore", "report.xml\n");
        lab.config(&config.concat());
        lab.runs();
        lab
    }

    /// What each run since the last call was given: its files, or `all`.
    pub fn suite_runs(&self) -> Vec<String> {
        let runs = self.trace("runs").lines().map(str::to_owned).collect();
        self.runs();
        runs
    }
}
