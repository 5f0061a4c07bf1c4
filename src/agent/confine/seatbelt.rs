//! macOS, through `sandbox-exec`.

use std::ffi::OsString;

use super::grants::Grants;

/// Becomes the command, confined. It returns only with an error.
#[cfg(not(target_os = "linux"))]
pub fn enter(grants: &Grants, command: std::process::Command) -> crate::error::Result<()> {
    use std::os::unix::process::CommandExt;
    let error = std::process::Command::new("/usr/bin/sandbox-exec")
        .args(arguments(grants))
        .arg(command.get_program())
        .args(command.get_args())
        .exec();
    Err(crate::error::Code::NotConfined
        .because(format!("cannot start sandbox-exec: {error}"))
        .into())
}

/// Paths are passed as parameters, so that none can be read as a part of the profile.
fn arguments(grants: &Grants) -> Vec<OsString> {
    let mut words: Vec<OsString> = Vec::new();
    let mut define = |name: &str, path: &std::path::Path| {
        let mut definition = OsString::from(format!("{name}="));
        definition.push(path);
        words.extend(["-D".into(), definition]);
    };
    let mut profile = String::from("(version 1)(allow default)(deny file-write*)");
    profile += r#"(allow file-write* (regex "^/dev/(fd/|ttys)[0-9]+$"))"#;
    for (index, path) in grants.writable.iter().enumerate() {
        define(&format!("PATH{index}"), path);
        profile += &format!(r#"(allow file-write* (subpath (param "PATH{index}")))"#);
    }
    // Unlike Landlock, this can grant just the names that Claude Code makes there.
    if let Some(home) = &grants.folders {
        define("CLAUDE", &home.join(".claude"));
        profile += r#"(allow file-write* (prefix (param "CLAUDE")))"#;
    }
    words.extend(["-p".into(), profile.into(), "--".into()]);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_denies_writes_but_for_its_parameters() {
        let grants = Grants { writable: vec!["/a \")(allow default".into()], ..Grants::default() };
        let words = arguments(&grants);
        assert_eq!(words[..3], ["-D", "PATH0=/a \")(allow default", "-p"]);
        let profile = words[3].to_str().unwrap();
        assert!(profile.starts_with("(version 1)(allow default)(deny file-write*)(allow"));
        assert!(profile.ends_with(r#"(allow file-write* (subpath (param "PATH0")))"#));
        assert_eq!(profile.matches("(allow default").count(), 1);
    }
}
