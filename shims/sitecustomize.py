"""Makes Python import the gate worktree's code where it would import another checkout's.

Python loads this file at start-up, after the editable installs of its environment. git-ralph puts
this folder first on PYTHONPATH, and a layer (see layer.py) adds it through a `.pth` file. Beside
it, the file `checkouts` lists the gate worktree and then all checkouts, separated by NUL.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "checkouts"), "rb") as listing:
    GATE, *CHECKOUTS = os.fsdecode(listing.read()).split("\0")
# A path belongs to the innermost owner that holds it. An environment is part of no checkout.
ENVIRONMENTS = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)}
OWNERS = {GATE, *CHECKOUTS, *ENVIRONMENTS}


def is_tracked(checkout: str, relative: str) -> bool:
    import shlex

    words = ["git", "--literal-pathspecs", "-C", checkout, "ls-files", "--error-unmatch", "--"]
    command = " ".join(map(shlex.quote, [*words, relative]))
    # Only exit code 1 says no. In any doubt, the other checkout is not used.
    return os.system(command + " >/dev/null 2>&1") != 1 << 8


def in_gate(path: str) -> str:
    """The same place in the gate worktree if `path` is another checkout's code, else `path`."""
    owner = real = os.path.realpath(path)
    while owner not in OWNERS and owner != "/":
        owner = os.path.dirname(owner)
    if owner == GATE or owner not in CHECKOUTS or "/site-packages/" in real + "/":
        return path
    relative = os.path.relpath(real, owner)
    ours = os.path.normpath(os.path.join(GATE, relative))
    return ours if os.path.exists(ours) or is_tracked(owner, relative) else path


class GateFinder:
    """Redirects what the other finders find, such as those of editable installs."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return redirected(spec)
        return None


def redirected(spec: "ModuleSpec") -> "ModuleSpec":
    if spec.has_location and spec.origin:
        ours = in_gate(spec.origin)
        if ours == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        found = spec_from_file_location(spec.name, ours) if os.path.exists(ours) else None
        if found is None:
            message = f"No module named {spec.name!r} in the tree under test"
            raise ModuleNotFoundError(message, name=spec.name)
        return found
    # A namespace package has folders, but no file of its own.
    folders = list(spec.submodule_search_locations or [])
    moved = [in_gate(folder) for folder in folders]
    if moved != folders:
        spec.submodule_search_locations = moved
    return spec


def load_the_hidden_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.path[:] = [in_gate(entry) for entry in sys.path if entry != HERE]
sys.meta_path.insert(0, GateFinder())
load_the_hidden_sitecustomize()
