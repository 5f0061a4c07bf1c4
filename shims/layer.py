"""Makes a layer: a virtual environment that sees the packages of the one that runs this script.

What a gate run installs goes into the layer, and the user's environment stays as it is. The layer
loads the gate's `sitecustomize` through a `.pth` file, which Python reads even with `-I` or `-E`.

Arguments: the layer's folder, the environment's `bin` folder, and the folder of `sitecustomize`.
"""

import os
import shlex
import site
import sys
import sysconfig
import venv

LAYER, THEIR_BIN, STARTUP = sys.argv[1:]
PYTHON = os.path.join(LAYER, "bin", "python")
IS_VIRTUAL = os.path.exists(os.path.join(os.path.dirname(THEIR_BIN), "pyvenv.cfg"))
# The second line of a script whose interpreter's path cannot stand after `#!`.
EXEC = b"'''exec'"


def show_their_packages() -> None:
    lines = [f"import sys; sys.path.insert(0, {STARTUP!a})"]
    if IS_VIRTUAL:
        folders = filter(os.path.isdir, site.getsitepackages([sys.prefix]))
        lines += [f"import site; site.addsitedir({folder!a})" for folder in folders]
    scheme = "posix_venv" if "posix_venv" in sysconfig.get_scheme_names() else "posix_prefix"
    packages = sysconfig.get_path("purelib", scheme, {"base": LAYER})
    with open(os.path.join(packages, "git-ralph.pth"), "w") as file:
        file.write("\n".join(lines) + "\n")


def python_source(program: str) -> "bytes | None":
    """What follows the header, if the program is a script for this Python."""
    with open(program, "rb") as file:
        if file.read(2) != b"#!":
            return None
        lines = file.readlines()
    length = 3 if b"".join(lines[1:2]).startswith(EXEC) else 1
    header = os.fsdecode(b"".join(lines[:length]))
    is_ours = "python" in header and (IS_VIRTUAL or os.path.dirname(sys.executable) in header)
    return b"".join(lines[length:]) if is_ours else None


def stand_in(program: str) -> "bytes | None":
    """The layer's version of one of the environment's programs, if it needs one."""
    source = python_source(program)
    if source is None:
        script = f'#!/bin/sh\nexec {shlex.quote(program)} "$@"\n'
        return os.fsencode(script) if IS_VIRTUAL else None
    if shlex.quote(PYTHON) == PYTHON and len(PYTHON) < 120:
        return os.fsencode(f"#!{PYTHON}\n") + source
    header = f""" {shlex.quote(PYTHON)} "$0" "$@"\n' '''\n"""
    return b"#!/bin/sh\n" + EXEC + os.fsencode(header) + source


def add_their_programs() -> None:
    for name in os.listdir(THEIR_BIN):
        theirs, ours = os.path.join(THEIR_BIN, name), os.path.join(LAYER, "bin", name)
        is_program = os.path.isfile(theirs) and os.access(theirs, os.R_OK | os.X_OK)
        script = stand_in(theirs) if is_program and not os.path.lexists(ours) else None
        if script is not None:
            with open(ours, "wb") as file:
                file.write(script)
            os.chmod(ours, 0o755)


def link_their_data() -> None:
    """Packages such as Jupyter look for files under `sys.prefix`."""
    for top in ("etc", "share"):
        for folder, _, names in os.walk(os.path.join(sys.prefix, top)):
            ours = os.path.join(LAYER, os.path.relpath(folder, sys.prefix))
            os.makedirs(ours, exist_ok=True)
            for name in names:
                os.symlink(os.path.join(folder, name), os.path.join(ours, name))


venv.create(LAYER, system_site_packages=sys.base_prefix in site.PREFIXES, symlinks=True)
show_their_packages()
add_their_programs()
if IS_VIRTUAL:
    link_their_data()
