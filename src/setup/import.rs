//! `spec import --all`: a planned bead for each unfinished task of a backlog.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use crate::backlog::imports::{self, Import, Imports};
use crate::backlog::plan::{self, Action, Begun, Entry, Existing, NO_CRITERIA};
use crate::backlog::{self, Backlog, Defaults, State, read};
use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::forge::Forge;
use crate::gate::arrival::lookup;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::specs::{RawSpec, Sources};
use crate::gate::bead::{branch, edit};
use crate::gate::landed::standing::{self, Standing};
use crate::gate::policy;
use crate::model::{BeadId, Observer, PULL_PREFIX};
use crate::store::digest_bytes;
use crate::text;

#[derive(Serialize, JsonSchema)]
pub struct ImportReport {
    /// The file, "the tracker", or the issues in words.
    pub source: String,
    pub dry_run: bool,
    /// The unfinished tasks, each after its prerequisites.
    pub beads: Vec<Entry>,
}

impl ImportReport {
    /// How many tasks were left out because nothing says how to verify them.
    pub fn without_criteria(&self) -> usize {
        self.beads.iter().filter(|entry| entry.reason.as_deref() == Some(NO_CRITERIA)).count()
    }

    pub fn is_empty_for_lack_of_criteria(&self) -> bool {
        let is_passed_over = |entry: &Entry| matches!(entry.action, Action::LeftOut | Action::Kept);
        self.without_criteria() > 0 && self.beads.iter().all(is_passed_over)
    }
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Tracker,
    /// With Task Master's tag.
    File(&'a Path, Option<&'a str>),
    /// The forge's open issues that have this label.
    Issues(&'a str),
}

fn issues(gate: &Gate, label: &str, observer: &dyn Observer) -> Result<Backlog> {
    let remote = policy::on_forge(&gate.repo, &policy::load(&gate.repo)?.target)?.remote;
    let forge = Forge::of(&gate.repo, [&remote, &remote], observer)?;
    let origin =
        format!("the issues of {} with the label {}", forge.project(), text::one_line(label));
    Ok(backlog::forge::backlog(origin, &forge.issues(label)?))
}

/// Either every spec is stored, or none.
pub fn all(
    gate: &Gate,
    source: Source<'_>,
    defaults: &Defaults,
    dry_run: bool,
    observer: &dyn Observer,
) -> Result<ImportReport> {
    let (mut backlog, file) = match source {
        Source::Tracker => (read::tracker(&gate.repo, observer)?, None),
        Source::File(file, tag) => (read::file(&gate.repo, file, tag)?, Some(file)),
        Source::Issues(label) => (issues(gate, label, observer)?, None),
    };
    let lock = (!dry_run).then(|| edit::lock(&gate.store)).transpose()?;
    let mut imports: Imports = gate.store.recall("").unwrap_or_default();
    let file = file.map(|file| read::locate(&gate.repo, file).to_string_lossy().into_owned());
    let mut from = Import { tag: backlog.contents.tag.clone(), ..Import::default() };
    if backlog.contents.is_tracker {
        from.export = file;
        from.is_from_fallback =
            matches!(source, Source::Tracker) && backlog.origin != read::TRACKER;
    } else {
        from.file = file.unwrap_or_default();
        keep_apart(gate, &mut backlog, &from.file, &imports, observer);
    }
    let gone = gone(&backlog, &from, &imports);
    let existing = existing(gate, &backlog, &gone, &imports)?;
    let Backlog { origin, text, contents } = backlog;
    let beads = plan::plan(&contents.tasks, &existing, defaults)
        .map_err(|fault| fault.explain(&origin, &text))?;
    observer.warn_all(&contents.warnings);
    let finished = contents.tasks.iter().filter(|task| task.state == State::Finished);
    for bead in finished.map(|task| &task.bead).chain(&gone) {
        if matches!(existing.get(bead), Some(Existing::Imported(_))) {
            let word = text::quote(bead);
            observer.warn(&format!(
                "{bead} is finished or deleted in the backlog, so no agent builds it; drop it with `git ralph spec remove {word}`"
            ));
        }
    }
    let specs: Vec<_> =
        beads.iter().filter_map(|task| Some((&task.bead, task.spec.as_ref()?))).collect();
    specs.iter().for_each(|(_, stored)| observer.warn_all(&stored.warnings));
    if let Some(lock) = lock {
        if !specs.is_empty() {
            let message = format!("Import {}", text::count(specs.len(), "spec"));
            edit::set_all(gate, &specs, &message, &lock)?;
        }
        if record(&mut imports, &beads, &from, matches!(source, Source::Issues(_))) {
            gate.store.save("", &imports)?;
        }
    }
    Ok(ImportReport { source: origin, dry_run, beads })
}

/// Notes where each task is now. Returns whether anything has changed.
fn record(imports: &mut Imports, beads: &[Entry], from: &Import, is_of_forge: bool) -> bool {
    let mut has_changed = false;
    for entry in beads {
        let earlier = imports.beads.get(&*entry.bead);
        let import = match (&entry.spec, earlier) {
            (Some(stored), _) => Import {
                spec: digest_bytes(stored.text.as_bytes()),
                issue: stored.spec.closes.filter(|_| is_of_forge),
                title: stored.spec.title.clone(),
                ..from.clone()
            },
            // Standard input cannot be read again, so the earlier source stays.
            (None, Some(earlier)) if from.file.is_empty() || from.file == "-" => {
                Import { stopped: entry.stopped.clone(), ..earlier.clone() }
            }
            (None, Some(earlier)) => Import {
                spec: earlier.spec.clone(),
                title: earlier.title.clone(),
                stopped: entry.stopped.clone(),
                ..from.clone()
            },
            (None, None) => continue,
        };
        has_changed |= earlier != Some(&import);
        imports.beads.insert(entry.bead.to_string(), import);
    }
    has_changed
}

/// The beads of earlier imports of this file, whose tasks it no longer has.
fn gone(backlog: &Backlog, from: &Import, imports: &Imports) -> Vec<String> {
    if from.export.is_none() && matches!(&*from.file, "" | "-") {
        return Vec::new();
    }
    let names: HashSet<&String> = backlog.contents.tasks.iter().map(|task| &task.bead).collect();
    let is_gone = |(bead, import): &(&String, &Import)| {
        import.file == from.file
            && import.export == from.export
            && import.tag == from.tag
            && !names.contains(bead)
    };
    imports.beads.iter().filter(is_gone).map(|(bead, _)| bead.clone()).collect()
}

/// Two files may give themselves the same name, as every Task Master file has the tag `master`. The
/// beads of the later one then get a prefix made from its path.
fn keep_apart(
    gate: &Gate,
    backlog: &mut Backlog,
    file: &str,
    imports: &Imports,
    observer: &dyn Observer,
) {
    let prefix = imports::prefix(file);
    let tasks = &mut backlog.contents.tasks;
    let top: PathBuf = gate.repo.work_dir.clone().unwrap_or_default();
    // A file that is gone may be this one, moved.
    let is_rival = |import: &&Import| import.file != file && top.join(&import.file).exists();
    let rival = tasks.iter().filter_map(|task| imports.beads.get(&task.bead)).find(is_rival);
    let had_prefix =
        tasks.iter().any(|task| imports.beads.contains_key(&(prefix.clone() + &task.bead)));
    if let Some(rival) = rival.filter(|_| !had_prefix) {
        let owner = if rival.file.is_empty() { "the tracker" } else { &rival.file };
        observer
            .warn(&format!("{owner} has beads of the same names, so these start with `{prefix}`"));
    }
    if rival.is_some() || had_prefix {
        let names = tasks.iter_mut().flat_map(|task| task.after.iter_mut().chain([&mut task.bead]));
        names.for_each(|name| name.insert_str(0, &prefix));
    }
}

/// What the repository has under each name in the backlog.
fn existing(
    gate: &Gate,
    backlog: &Backlog,
    gone: &[String],
    imports: &Imports,
) -> Result<HashMap<String, Existing>> {
    let sources = Sources::open(gate)?;
    let look_up = |bead: &BeadId| -> Result<Option<Existing>> {
        if gate.store.bead(bead)?.landing.is_some_and(|it| !it.target.starts_with(PULL_PREFIX)) {
            return Ok(Some(Existing::Landed));
        }
        let raw = match sources.bead_note(bead)? {
            None if branch::find(&gate.repo, bead)?.is_some() => lookup::raw_spec(gate, bead)?,
            raw => raw,
        };
        Ok(raw.map(|raw| {
            let text = text::decode_lossy(&raw.bytes);
            match imports.beads.get(&**bead) {
                Some(import) if import.spec == digest_bytes(&raw.bytes) => Existing::Imported(text),
                _ => Existing::Written(text),
            }
        }))
    };
    let mut found = HashMap::new();
    let policy = policy::load(&gate.repo).ok();
    let names: HashSet<&str> = backlog.contents.tasks.iter().map(|task| &*task.bead).collect();
    for task in &backlog.contents.tasks {
        if task.state == State::Finished && !imports.beads.contains_key(&task.bead) {
            continue;
        }
        let refuse = |cause: String| task.spot.fault(cause).explain(&backlog.origin, &backlog.text);
        let bead =
            branch::parse_id(&task.bead).map_err(|error| refuse(Failure::of(&error).message))?;
        if *bead != task.bead {
            bail!(refuse(format!("`{}` is a branch's name, not a bead's", task.bead)));
        }
        let is_folder = |(end, _): &(usize, &str)| names.contains(&bead[..*end]);
        let obstacle = match bead.match_indices('/').find(is_folder) {
            Some((end, _)) => {
                Some(format!("git cannot have its branch beside that of `{}`", &bead[..end]))
            }
            None if bead.contains(',') => {
                Some("a comma separates the names in `depends_on`".to_owned())
            }
            None if policy.as_ref().is_some_and(|it| it.protects(&bead)) => {
                Some("that is a protected branch".to_owned())
            }
            None => None,
        };
        if let Some(why) = obstacle {
            bail!(refuse(format!("`{bead}` cannot be a bead: {why}")));
        }
        // A spec of the tracker may also wait for a bead that is no issue.
        let own = task.own.iter().flat_map(|own| &own.spec.depends_on);
        for bead in own.filter_map(|name| branch::parse_id(name).ok()).chain([bead]) {
            found.extend(look_up(&bead)?.map(|existing| (bead.to_string(), existing)));
        }
    }
    for bead in gone.iter().filter_map(|name| branch::parse_id(name).ok()) {
        found.extend(look_up(&bead)?.map(|existing| (bead.to_string(), existing)));
    }
    add_standings(gate, backlog, imports, &mut found)?;
    Ok(found)
}

/// Corrects `found` by what the target holds, and by the task that each bead's work was for.
fn add_standings(
    gate: &Gate,
    backlog: &Backlog,
    imports: &Imports,
    found: &mut HashMap<String, Existing>,
) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    // Specs can be stored before there is a target.
    let Ok((policy, receiver)) = policy::load_with_receiver(&gate.repo, None) else {
        return Ok(());
    };
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let tasks: HashMap<&str, _> =
        backlog.contents.tasks.iter().map(|task| (&*task.bead, task)).collect();
    let ids: Vec<BeadId> = found.keys().map(BeadId::from).collect();
    for bead in standing::of_named(&survey, &ids)? {
        let Some(existing) = found.get_mut(&*bead.id) else { continue };
        match &bead.standing {
            Standing::Landed(..) | Standing::Pushed(_) => *existing = Existing::Landed,
            Standing::TakenBack(taken_back) => *existing = Existing::TakenBack(taken_back.cause()),
            Standing::Undone => *existing = Existing::TakenBack("it has been undone".into()),
            _ => {}
        }
        let has_landed = matches!(existing, Existing::Landed | Existing::TakenBack(_));
        if let Some(task) = tasks.get(&*bead.id).filter(|task| task.state == State::Open)
            && (has_landed || bead.branch.is_some())
            && let Some(why) =
                begun(gate, &bead.id, imports, has_landed)?.why_other(task, &backlog.contents)
        {
            *existing = Existing::Other(why);
        }
    }
    Ok(())
}

fn begun(gate: &Gate, bead: &BeadId, imports: &Imports, has_landed: bool) -> Result<Begun> {
    let imported = imports.beads.get(&**bead).and_then(|import| import.title.clone());
    let mut begun = Begun { has_landed, titles: Vec::from_iter(imported), text: String::new() };
    let landed = gate.store.bead(bead)?.landing.as_ref().and_then(RawSpec::of_landing);
    for raw in landed.into_iter().chain(lookup::raw_spec(gate, bead)?) {
        if let Ok(stored) = raw.parse(bead) {
            begun.titles.extend(stored.spec.title);
            begun.text += &stored.spec.body;
        }
    }
    Ok(begun)
}
