//! The commands of `git ralph -h`, grouped by job.

use clap::builder::StyledStr;

const JOBS: [(&str, &[&str]); 6] = [
    ("The night and the morning", &["run", "summary", "review"]),
    ("Set up", &["demo", "init", "doctor", "install", "uninstall"]),
    ("Work on a bead", &["start", "spec", "verify", "merge"]),
    ("Steer a bead", &["loop", "approve", "undo"]),
    ("See what happened", &["status", "log", "report"]),
    ("Maintain", &["sync", "clean", "completions", "man"]),
];

/// clap puts all subcommands under one heading, so the list is written into its template.
pub fn grouped(command: clap::Command) -> clap::Command {
    let heading = command.get_styles().get_header();
    let literal = command.get_styles().get_literal();
    let mut list = String::new();
    for (job, names) in JOBS {
        list += &format!("{heading}{job}:{heading:#}\n");
        for name in names {
            let about = command.find_subcommand(name).and_then(clap::Command::get_about);
            list += &format!(
                "  {literal}{name:11}{literal:#}  {}\n",
                about.unwrap_or(&StyledStr::new())
            );
        }
        list += "\n";
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_public_command_is_in_one_group() {
        let command = crate::cli::Cli::command();
        let public = command.get_subcommands().filter(|child| !child.is_hide_set());
        let mut names: Vec<&str> = public.map(clap::Command::get_name).collect();
        let mut listed = super::JOBS.map(|(_, names)| names).concat();
        names.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, names);
    }
}
