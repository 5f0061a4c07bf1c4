# Installing the programs that the checks need. Sourced from the project's root.

# What cannot come from the system's packages goes below this folder.
tools=$PWD/target

# install PROGRAM DEBIAN_PACKAGE HOMEBREW_FORMULA
install() {
	command -v "$1" >/dev/null || install_package "$2" "$3"
}

install_package() {
	if ! command -v apt-get >/dev/null; then
		brew install "$2"
		return
	fi
	local sudo=()
	[ "$(id -u)" = 0 ] || sudo=(sudo)
	[ -n "${has_package_lists:-}" ] || ${sudo[@]+"${sudo[@]}"} apt-get update -qq
	has_package_lists=1
	${sudo[@]+"${sudo[@]}"} apt-get install -y -qq "$1"
}

# from_conda_forge FOLDER PACKAGE: fails if this machine has no conda.
from_conda_forge() {
	[ ! -d "$tools/$1/bin" ] || return 0
	local conda
	conda=$(command -v micromamba || command -v conda) || return 1
	"$conda" create --quiet --yes --prefix "$tools/$1" --override-channels --channel conda-forge "$2"
}

# from_pypi PROGRAM REQUIREMENT: into an environment of its own, in $python.
python=$tools/python
from_pypi() {
	[ ! -x "$python/bin/$1" ] || return 0
	if [ ! -x "$python/bin/pip" ]; then
		install python3 python3 python
		python3 -m venv "$python"
	fi
	"$python/bin/pip" install --quiet --disable-pip-version-check "$2"
}

# The tests start the system's Python, which Debian ships without the means to make an environment.
if command -v apt-get >/dev/null && ! /usr/bin/python3 -c 'import ensurepip' 2>/dev/null; then
	install_package python3-venv python
fi
