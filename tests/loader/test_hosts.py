"""Processes that are not a plain script: frozen, forking, or without a current folder."""

import json
import os
import subprocess
import sys

import pytest

from loader.machine import SEARCH_PATH, WINDOWS, linux_only
from loader.made_up import BUILDS

# Freezing takes seconds, so on Linux it is left to `make test-packaging`.
with_the_packaging_tests = (lambda test: test) if WINDOWS else pytest.mark.full

APPLICATION = """
import json, sys
from ctk_loader import find_static_lib, load_nvidia_dynamic_lib
with open(sys.argv[1], "a") as runs:
    runs.write("x")
results = []
for name in sys.argv[2:]:
    try:
        results.append(load_nvidia_dynamic_lib(name).abs_path)
    except RuntimeError as error:
        results.append(str(error).partition("\\n")[0])
print(json.dumps([*results, find_static_lib("xdevrt")]))
"""

# One thread stops inside its first import of a module, where it holds that module's lock.
FORK_DURING_IMPORT = """
import signal, threading
inside, forked = threading.Event(), threading.Event()
def pause(event, arguments):
    if event == "exec" and threading.current_thread() is thread and not inside.is_set():
        if arguments[0].co_filename.endswith(f"{module}.py"):
            inside.set()
            forked.wait()
thread = threading.Thread(target=attempt, args=[name], daemon=True)
sys.addaudithook(pause)
thread.start()
assert inside.wait(20)
if os.fork() == 0:
    signal.alarm(10)
    attempt(name)
    sys.stdout.flush()
    os._exit(0)
assert os.wait()[1] == 0, "the child hung"
os._exit(0)
"""


@with_the_packaging_tests
def test_application_frozen_by_pyinstaller_searches_the_system(machine):
    script = machine.root / "application.py"
    script.write_text(APPLICATION)
    build = [sys.executable, "-m", "PyInstaller", "--paths", machine.sys_path[0], script]
    env = {**os.environ, "PYINSTALLER_CONFIG_DIR": str(machine.root / "config")}
    if WINDOWS:  # conda keeps the DLLs that ctypes needs there, and PyInstaller looks on PATH
        env["PATH"] += os.pathsep + os.path.join(sys.prefix, "Library", "bin")
    built = subprocess.run(build, cwd=machine.root, env=env, input=b"", capture_output=True)
    assert built.returncode == 0, built.stderr

    runtime = machine.toolkit("toolkit", "xrt12", "xrtc12", "builtins12")
    compiler = machine.toolkit("toolkit", "xvvm12")
    machine.put("xjpeg13", runtime.parent)
    static = machine.toolkit_artifact("static_lib:xdevrt", "toolkit")
    env = {name: str(value) for name, value in machine.env.items()}
    env[SEARCH_PATH] = str(runtime.parent)
    names = ["xrt", "xvvm", "xblas", "xrtc", "xjpeg", "resolv"]
    command = [machine.root / "dist/application/application", machine.root / "runs", *names]
    done = subprocess.run(command, env=env, input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr

    results = dict(zip([*names, "xdevrt"], json.loads(done.stdout), strict=True))
    assert results["xdevrt"] == str(static)
    assert (results["xrt"], results["xvvm"]) == (str(runtime), str(compiler))
    assert results["xrtc"].startswith(str(runtime.parent))
    assert results["xblas"] == "xblas was not found."
    assert BUILDS["foreign"].name() in results["xjpeg"]
    assert WINDOWS or results["resolv"].endswith("/libresolv.so.2")  # from the linker's cache
    assert (machine.root / "runs").read_text() == "x"


@linux_only
@pytest.mark.parametrize(
    ("name", "module", "error"),
    [
        ("xrtc", "fnmatch", None),
        ("xblas", "_errors", "xblas was not found."),
        ("xblass", "difflib", "Unknown library 'xblass'. Did you mean 'xblas'?"),
    ],
)
def test_child_forked_during_another_threads_late_import_can_load(machine, name, module, error):
    machine.wheels("xrtc13", "builtins13")
    machine.env["PYTHONUNBUFFERED"] = 1
    outcome = machine.run(f"name, module = {name!r}, {module!r}", FORK_DURING_IMPORT)
    assert (outcome["error"] and outcome["error"].partition("\n")[0]) == error


@linux_only
def test_child_forked_while_another_thread_imports_the_finders_can_find(machine):
    program = """
        import signal, threading, ctk_loader
        inside, forked = threading.Event(), threading.Event()
        def pause(event, arguments):
            if event == "import" and arguments[0].endswith("._file_choice") and not inside.is_set():
                inside.set()
                forked.wait()
        sys.addaudithook(pause)
        threading.Thread(target=lambda: ctk_loader.find_bitcode_lib).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(7 if ctk_loader.find_nvidia_header_directory("xrt") is None else 1)
        forked.set()
        show(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert machine.run(program) == 7


@linux_only
def test_worker_forked_while_the_linker_is_asked_does_not_hold_up_the_load(machine):
    program = """
        import signal, time
        def fork_a_worker(event, arguments):
            if event == "os.posix_spawn":
                workers.append(os.fork())
                if workers[-1] == 0:
                    time.sleep(60)
                    os._exit(0)
        workers = []
        sys.addaudithook(fork_a_worker)
        signal.alarm(20)
        path = load("resolv").abs_path
        for worker in workers:
            os.kill(worker, signal.SIGKILL)
        show([len(workers), os.path.basename(path)])
    """
    assert machine.run(program) == [1, "libresolv.so.2"]


@linux_only
def test_program_that_ignores_its_children_can_ask_the_linker(machine):
    machine.toolkit("named", "resolv12", variable="CUDA_HOME")
    before = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    assert "Using /" in machine.load("resolv", before=before, warns=True).warnings[0]


DELETE_CURRENT_FOLDER = "sys.path[:0] = ['', 'relative']; os.rmdir(os.getcwd())"


@linux_only
@pytest.mark.parametrize("found_via", ["site-packages", "system-search", "CUDA_PATH"])
def test_deleted_current_folder_hides_nothing_that_lies_elsewhere(machine, found_via):
    machine.search_path.append("relative")
    machine.env["CONDA_PREFIX"] = "relative"
    if found_via == "CUDA_PATH":
        path = machine.toolkit("toolkit", "xsparse12", "xlink12", variable="CUDA_PATH")
    else:
        install = machine.wheels if found_via == "site-packages" else machine.system
        path = install("xsparse12", "xlink12")
    assert machine.load("xsparse", before=DELETE_CURRENT_FOLDER).path == path


@linux_only
def test_deleted_current_folder_leaves_the_usual_error(machine):
    machine.search_path.append("relative")
    machine.env |= {"CUDA_PATH": "one", "CUDA_HOME": "another", "CTK_LOADER_PATH": "relative"}
    assert machine.error("xvvm", before=DELETE_CURRENT_FOLDER).startswith("xvvm was not found.")


@linux_only
@pytest.mark.parametrize("then", ["os.chdir('/')", "os.rmdir(os.getcwd())"])
def test_library_loaded_by_a_relative_path_gets_its_absolute_one(machine, then):
    path = machine.put("xrt13", "elsewhere")
    assert (
        machine.load("xrt", before=f"ctypes.CDLL('../elsewhere/{path.name}'); {then}").path == path
    )
