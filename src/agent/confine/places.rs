//! Where programs write outside a project: temporary folders, and package and build caches.

use std::env;
use std::path::PathBuf;

/// Some paths in a folder, which a variable may move.
pub struct Place {
    /// The program that needs it, if that is not the agent itself.
    pub program: &'static str,
    pub variable: &'static str,
    /// Below the home folder.
    pub folder: &'static str,
    /// One that is empty or ends in a slash is a folder. Any other is a file.
    pub parts: &'static [&'static str],
}

impl Place {
    pub const fn new(
        variable: &'static str,
        folder: &'static str,
        parts: &'static [&'static str],
    ) -> Self {
        Self { program: "", variable, folder, parts }
    }

    const fn of(self, program: &'static str) -> Self {
        Self { program, ..self }
    }

    /// With `create`, its folders are made if `program` is installed.
    pub fn paths(&self, program: &str, create: bool) -> Vec<PathBuf> {
        let moved = env::var_os(self.variable).and_then(|value| env::split_paths(&value).next());
        let usual = || Some(env::home_dir().filter(|_| !self.folder.is_empty())?.join(self.folder));
        let Some(folder) = moved.filter(|path| path.is_absolute()).or_else(usual) else {
            return Vec::new();
        };
        let mut paths = Vec::new();
        for part in self.parts {
            let path = folder.join(part);
            let is_folder = part.is_empty() || part.ends_with('/');
            if create && is_folder && !path.exists() && which::which(program).is_ok() {
                // One that cannot be made could not be written to without confinement either.
                std::fs::create_dir_all(&path).ok();
            }
            paths.push(path);
        }
        paths
    }
}

const WHOLE: &[&str] = &[""];

/// Not the folders from which the user's own shell runs programs, such as `~/.cargo/bin`.
pub const CACHES: [Place; 27] = [
    Place::new("XDG_CACHE_HOME", ".cache", WHOLE).of("sh"),
    Place::new("", "Library/Caches", WHOLE).of("sw_vers"),
    Place::new(
        "CARGO_HOME",
        ".cargo",
        &["registry/", "git/", ".package-cache", ".package-cache-mutate", ".global-cache"],
    )
    .of("cargo"),
    Place::new("CARGO_TARGET_DIR", "", WHOLE).of("cargo"),
    Place::new("npm_config_cache", ".npm", WHOLE).of("npm"),
    Place::new("XDG_DATA_HOME", ".local/share", &["pnpm/"]).of("pnpm"),
    Place::new("XDG_STATE_HOME", ".local/state", &["pnpm/"]).of("pnpm"),
    Place::new("PNPM_HOME", "", WHOLE).of("pnpm"),
    Place::new("", "Library/pnpm", WHOLE),
    Place::new("", ".yarn", &["berry/"]).of("yarn"),
    Place::new("YARN_CACHE_FOLDER", "", WHOLE).of("yarn"),
    Place::new("BUN_INSTALL", ".bun", &["install/cache/"]).of("bun"),
    Place::new("PIP_CACHE_DIR", "", WHOLE).of("pip"),
    Place::new("UV_CACHE_DIR", "", WHOLE).of("uv"),
    Place::new("XDG_DATA_HOME", ".local/share", &["uv/python/"]).of("uv"),
    Place::new("GOPATH", "go", &["pkg/"]).of("go"),
    Place::new("GOMODCACHE", "", WHOLE).of("go"),
    Place::new("GOCACHE", "", WHOLE).of("go"),
    Place::new("", ".m2", &["repository/", "wrapper/"]).of("java"),
    Place::new("GRADLE_USER_HOME", ".gradle", WHOLE).of("java"),
    Place::new("", ".ivy2", WHOLE).of("sbt"),
    Place::new("", ".sbt", WHOLE).of("sbt"),
    Place::new("NUGET_PACKAGES", ".nuget/packages", WHOLE).of("dotnet"),
    Place::new("PUB_CACHE", ".pub-cache", WHOLE).of("dart"),
    Place::new("HEX_HOME", ".hex", WHOLE).of("mix"),
    Place::new("CCACHE_DIR", ".ccache", WHOLE),
    Place::new("DOCKER_CONFIG", ".docker", &["buildx/"]).of("docker"),
];

pub fn temporary() -> Vec<PathBuf> {
    let devices = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"];
    let mut paths: Vec<PathBuf> =
        devices.iter().map(|name| format!("/dev/{name}").into()).collect();
    paths.extend(["/tmp".into(), "/var/tmp".into(), env::temp_dir()]);
    paths.extend(env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from));
    if cfg!(target_os = "macos") {
        // Each user's temporary and cache folders.
        paths.push("/private/var/folders".into());
    }
    paths
}
