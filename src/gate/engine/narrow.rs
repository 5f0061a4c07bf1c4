//! Cutting criteria down to those that a question needs. Pure.

use std::path::Path;

use crate::spec::Criterion;
use crate::text::quote;

/// The files go into the command, whose length the system limits.
const MAX_FOCUS_BYTES: usize = 16 * 1024;

/// What `choose` returns for each criterion, and the builds that come before any of those.
/// With `more_follow`, criteria after this list need its builds too.
pub fn only(
    criteria: &[Criterion],
    choose: impl Fn(&Criterion) -> Option<Criterion>,
    mut more_follow: bool,
) -> Vec<Criterion> {
    let mut kept = Vec::new();
    for criterion in criteria.iter().rev() {
        let is_needed = more_follow && criterion.prepares() && criterion.command.is_some();
        let chosen = choose(criterion).or_else(|| is_needed.then(|| criterion.clone()));
        more_follow |= chosen.is_some();
        kept.extend(chosen);
    }
    kept.reverse();
    kept
}

/// The criterion for only these test files, named from the root of the tree; `None` if it has no
/// `focus` that can run them.
pub fn focused<'a>(
    criterion: &Criterion,
    files: impl IntoIterator<Item = &'a String>,
) -> Option<Criterion> {
    let cwd = criterion.cwd.as_deref().unwrap_or_default().trim_start_matches("./");
    let word = |file: &String| {
        let file =
            Path::new(file).strip_prefix(if cwd == "." { "" } else { cwd }).ok()?.to_str()?;
        // A runner would take it for an option.
        let file = if file.starts_with('-') { format!("./{file}") } else { file.to_owned() };
        Some(quote(&file).into_owned())
    };
    let mut words = files.into_iter().map(word).collect::<Option<Vec<String>>>()?;
    words.sort();
    words.dedup();
    let words = Some(words.join(" ")).filter(|text| (1..=MAX_FOCUS_BYTES).contains(&text.len()))?;
    let command = format!("set -- {words}\n{}", criterion.focus.as_ref()?);
    Some(Criterion { command: Some(command), min_tests: Some(0), ..criterion.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_criterion_keeps_the_builds_before_it_and_nothing_else() {
        let all =
            ["build", "lint", "test", "script"].map(|kind| Criterion::new(kind, Some("x".into())));
        let names = |more_follow: bool| {
            let kept = only(
                &all,
                |criterion| (criterion.name == "test").then(|| criterion.clone()),
                more_follow,
            );
            kept.into_iter().map(|criterion| criterion.name).collect::<Vec<_>>()
        };
        assert_eq!(names(false), ["build", "test"]);
        assert_eq!(names(true), ["build", "test", "script"]);
    }

    #[test]
    fn focus_gets_each_file_as_one_word_from_the_criterions_folder() {
        let focus = Some("t \"$@\"".into());
        let cwd = Some("./web/".into());
        let criterion = Criterion { cwd, focus, ..Criterion::new("test", Some("t".into())) };
        let command = |files: &[&str]| {
            let files: Vec<String> = files.iter().map(ToString::to_string).collect();
            focused(&criterion, &files)?.command
        };
        assert_eq!(command(&["web/a $b", "web/-x"]).unwrap(), "set -- 'a $b' ./-x\nt \"$@\"");
        assert_eq!((command(&["api/a"]), command(&[])), (None, None));
    }
}
