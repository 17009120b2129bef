"""A machine with libraries installed here and there, on which a program runs in a fresh process."""

import ast
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from . import made_up, made_up_artifacts
from .made_up import BUILDS

WINDOWS = sys.platform == "win32"
linux_only = pytest.mark.skipif(WINDOWS, reason="about Linux's loader")
windows_only = pytest.mark.skipif(not WINDOWS, reason="about Windows' loader")

# The loader supports older Pythons than the tool does, so the programs can run on another one.
PYTHON = os.environ.get("CTK_TEST_PYTHON", sys.executable)
SEARCH_PATH = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
_STEERING = ("CUDA", "CONDA", "CTK_LOADER", "LD_", "PYTHON")

_PRELUDE = """
import ctypes, os, sys, warnings
sys.prefix = sys.base_prefix = os.getcwd()  # the tests' own venv or conda is not the machine's
import {package} as loader
from {package} import load_nvidia_dynamic_lib as load

def opened(loaded):
    if sys.implementation.name == "pypy":  # whose ctypes cannot use a handle
        return ctypes.CDLL(loaded.abs_path)
    return ctypes.CDLL(loaded.abs_path, handle=loaded._handle_uint)

def show(value):
    print(ascii(value))  # importing json would take a third of the program's time

def attempt(name, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = dict(vars(load(name, **keywords)), error=None)
        except Exception as error:
            types = [each.__name__ for each in type(error).__mro__]
            outcome = dict(error=str(error), error_types=types, kind=getattr(error, "kind", None))
    show(dict(outcome, warnings=[str(warning.message) for warning in caught]))

FINDERS = dict(
    header="locate_nvidia_header_directory",
    program="find_nvidia_binary_utility",
    static_lib="locate_static_lib",
    bitcode="locate_bitcode_lib",
)

def seek(label, **keywords):
    kind, name = label.split(":")
    outcome = dict(abs_path=None, found_via=None, error=None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = getattr(loader, FINDERS[kind])(name, **keywords)
            outcome["abs_path"] = getattr(found, "abs_path", found)
            outcome["found_via"] = getattr(found, "found_via", None)
        except Exception as error:
            outcome.update(error=str(error), error_type=type(error).__name__)
    show(dict(outcome, warnings=[str(warning.message) for warning in caught]))
"""


class Machine:
    def __init__(self, root, loader_folder, package="ctk_loader"):
        self.root = root
        self.package = package
        self.sys_path = [loader_folder]
        self.search_path = []
        self.setup = []  # lines that every program begins with
        self.current_folder = root / "current"
        self.current_folder.mkdir()
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(_STEERING)
        }
        # C's fopen cannot take every path on Windows, so the log lies outside the root.
        self.env["MADE_UP_LOG"] = root.parent / "ran.log"
        if WINDOWS:  # a toolkit on the real PATH must not answer
            self.env["PATH"] = Path(os.environ["SYSTEMROOT"], "System32")

    def put(self, build, folder, name=None):
        """Copy a made-up library into a folder, and return its path."""
        path = self.root / folder / (name or BUILDS[build].name())
        path.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(made_up.built() / build / BUILDS[build].name(), path))

    def wheels(self, *builds, site="site"):
        """Install wheels into an entry of sys.path, and return the first one's path."""
        self.sys_path.append(self.root / site)
        paths = [self.put(build, Path(site, BUILDS[build].wheel_folder())) for build in builds]
        return paths[0]

    def toolkit(self, root, *builds, variable=None):
        """Install a toolkit that *variable* may name, and return the first library's path."""
        if variable:
            self.env[variable] = self.root / root
        prefix = Path(root, "Library") if WINDOWS and variable == "CONDA_PREFIX" else Path(root)
        paths = [self.put(build, prefix / BUILDS[build].toolkit_folder()) for build in builds]
        return paths[0]

    def system(self, *builds, folder="system"):
        """Put libraries where the system's own loader looks, and return the first one's path."""
        self.search_path.append(self.root / folder)
        paths = [self.put(build, folder) for build in builds]
        return paths[0]

    def artifact(self, label, folder):
        """Write a made-up artifact into a folder, and return the path that its finder gives."""
        return made_up_artifacts.write(label, self.root / folder)

    def artifact_wheel(self, label, major, site="site"):
        """Install an artifact's wheel into an entry of sys.path, and return its finder's path."""
        self.sys_path.append(self.root / site)
        return self.artifact(label, Path(site, made_up_artifacts.wheel_folder(label, major)))

    def toolkit_artifact(self, label, root):
        """Add an artifact to the toolkit at *root*, and return the path that its finder gives."""
        return self.artifact(label, Path(root, made_up_artifacts.toolkit_folder(label)))

    def driver(self, version, build="xdrv", name=None):
        """Install a driver that runs CUDA up to *version*, like 12020, and return its path."""
        self.env["MADE_UP_DRIVER"] = version
        path = self.put(build, "driver", name)
        if WINDOWS:
            self.setup.append(f"os.add_dll_directory({str(path.parent)!r})")
        else:
            self.search_path.append(path.parent)
        return path

    def change_policy(self, library, **fields):
        """Use a loader whose catalog has other values in one descriptor."""
        self.sys_path[0] = made_up.write_loader(self.root / "loader", {library: fields})

    def python(self, *arguments):
        env = {name: str(value) for name, value in self.env.items()}
        env["PYTHONPATH"] = os.pathsep.join(map(str, self.sys_path))
        env[SEARCH_PATH] = os.pathsep.join(
            filter(None, [*map(str, self.search_path), env.get(SEARCH_PATH)])
        )
        env["PYTHONUTF8"] = "1"
        command = [PYTHON, "-S", *map(str, arguments)]
        options = {"input": "", "capture_output": True, "encoding": "utf-8", "timeout": 300}
        return subprocess.run(command, env=env, cwd=self.current_folder, **options)

    def run(self, *code):
        """Run the pieces of *code* as one program. Return what it last passed to show()."""
        program = self.root / "program.py"
        parts = [_PRELUDE.format(package=self.package), *self.setup, *map(textwrap.dedent, code)]
        program.write_text("\n".join(parts), "utf-8")
        done = self.python(program)
        assert done.returncode == 0, done.stderr
        shown = ast.literal_eval(done.stdout.splitlines()[-1])
        return json.loads(json.dumps(shown))  # so that tuples are lists

    def attempt(self, name, before="", **keywords):
        return SimpleNamespace(**self.run(before, f"attempt({name!r}, **{keywords!r})"))

    def load(self, name, before="", warns=False, **keywords):
        outcome = self.attempt(name, before, **keywords)
        assert outcome.error is None, outcome.error
        assert bool(outcome.warnings) == warns, outcome.warnings
        outcome.path = Path(outcome.abs_path)
        return outcome

    def error(self, name, before="", kind="DynamicLibNotFoundError", **keywords):
        outcome = self.attempt(name, before, **keywords)
        assert outcome.error, f"it loaded {outcome.abs_path}"
        assert outcome.error_types[0] == kind, outcome.error
        return outcome.error

    def seek(self, label, before="", warns=False, **keywords):
        """Call the finder for a label like header:xrt. The outcome's path is None if it failed."""
        outcome = SimpleNamespace(**self.run(before, f"seek({label!r}, **{keywords!r})"))
        assert bool(outcome.warnings) == warns, outcome.warnings
        outcome.path = outcome.abs_path and Path(outcome.abs_path)
        return outcome

    @property
    def ran(self):
        """List the made-up libraries whose code has run, in order, in any process."""
        log = self.env["MADE_UP_LOG"]
        return log.read_text().split() if log.exists() else []


def preloading(path):
    """Return code that loads a library as another package would."""
    return f"ctypes.CDLL({str(path)!r})"


def make_foreign(path):
    """Change the library's header to the other one of x86-64 and Arm64."""
    data = bytearray(path.read_bytes())
    at = int.from_bytes(data[0x3C:0x40], "little") + 4 if WINDOWS else 18
    machine = int.from_bytes(data[at : at + 2], "little")
    other = {0x8664: 0xAA64, 0xAA64: 0x8664, 62: 183, 183: 62}[machine]
    data[at : at + 2] = other.to_bytes(2, "little")
    path.write_bytes(data)
    return path


def cut_short(path):
    """Damage a library as an interrupted copy would."""
    path.write_bytes(path.read_bytes()[:1500])
    return path
