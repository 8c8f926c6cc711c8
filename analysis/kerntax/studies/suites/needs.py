"""What a workload needs, and whether this machine has it."""

import importlib.util
import os
import shutil
from dataclasses import dataclass

KINDS = ("program", "module", "file", "value")
_MORE_FOLDERS = ("/usr/sbin", "/usr/games")


def search_path(given: str | None = None) -> str:
    """The workloads' PATH. Debian keeps servers and games where most users' PATH does not look."""
    folders = (given or os.environ.get("PATH", os.defpath)).split(os.pathsep)
    # A workload runs in its scratch folder, where a relative entry would mean something else.
    absolute = map(os.path.abspath, (*folders, *_MORE_FOLDERS))
    return os.pathsep.join(dict.fromkeys(absolute))


@dataclass(frozen=True)
class Need:
    """A program, a Python module, a file, or a value that the user must give."""

    kind: str
    name: str
    package: str | None = None
    hint: str | None = None

    def is_installed(self, path: str | None) -> bool:
        """Never for a value. A module is looked for, and not imported."""
        if self.kind == "program":
            return shutil.which(self.name, path=path or search_path()) is not None
        if self.kind == "module":
            top = self.name.partition(".")[0]
            return top.isidentifier() and importlib.util.find_spec(top) is not None
        # Unlike Path.exists(), this does not raise where a folder is closed to us.
        return self.kind == "file" and os.access(self.name, os.F_OK)

    @property
    def complaint(self) -> str:
        """What is missing, and how to get it."""
        hint = f" ({self.hint})" if self.hint else ""
        if self.kind == "value":
            return f"needs --set {self.name}=VALUE{hint}"
        what, source = f"the {self.kind}", "package"
        if self.kind == "module":
            what, source = "the Python module", "pip package"
        remedy = f": install the {source} {self.package}" if self.package else ""
        return f"{what} {self.name} is missing{remedy}{hint}"
