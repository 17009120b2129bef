"""install_as_pathfinder()"""

from pathlib import Path

import pytest

from loader.inputs import peer
from loader.machine import WINDOWS, Machine
from loader.made_up import write_loader

INSTALL = "loader.install_as_pathfinder()"


def package(machine, name, text=""):
    path = machine.root / "clients" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return machine.root / "clients"


@pytest.fixture(params=["nothing", "the peer", "a namespace package", "a regular package"])
def anywhere(machine, request):
    """Return a machine that has one of the things that can be called cuda."""
    if request.param == "the peer":
        machine.sys_path.append(peer())
    elif request.param != "nothing":
        name = "cuda/other.py" if "namespace" in request.param else "cuda/__init__.py"
        machine.sys_path.append(package(machine, name))
    return machine


@pytest.mark.parametrize(
    "statement",
    [
        "import cuda.pathfinder; theirs = cuda.pathfinder.find_static_lib",
        "from cuda import pathfinder; theirs = pathfinder.find_static_lib",
        "from cuda.pathfinder import *; theirs = find_static_lib",
        "import cuda.pathfinder._optional_cuda_import; theirs = cuda.pathfinder.find_static_lib",
    ],
)
def test_every_form_of_import_gets_ours(anywhere, statement):
    assert anywhere.run(INSTALL, statement, "show(theirs is loader.find_static_lib)")


def test_stand_in_has_the_peers_names_and_version(real_machine):
    real_machine.sys_path.append(peer())
    program = """
        from cuda import pathfinder
        pathfinder._find_nvidia_header_directory
        names = [name for name in dir(pathfinder) if name[0] != "_" and getattr(pathfinder, name)]
        show([names, pathfinder.__version__])
    """
    assert real_machine.run(INSTALL, program) == real_machine.run(program)


def test_no_private_module_of_an_installed_peer_is_reached(machine):
    machine.sys_path.append(peer())
    program = "from importlib.util import find_spec; show(find_spec('cuda.pathfinder._utils'))"
    assert machine.run(INSTALL, program) is None


@pytest.mark.parametrize("when", ["before", "between", "after"])
def test_other_cuda_packages_are_left_alone_whenever_they_come(machine, when):
    clients = package(machine, "cuda/other/__init__.py", "from cuda import pathfinder")
    steps = [INSTALL, "import cuda.pathfinder"]
    add = f"sys.path.append({str(clients)!r}); import cuda"
    steps.insert(["before", "between", "after"].index(when), add)
    program = "import cuda.other; show(cuda.other.pathfinder.LoadedDL is loader.LoadedDL)"
    assert machine.run(*steps, program)


def test_peer_that_was_imported_first_is_an_error_and_stays(machine):
    machine.sys_path.append(peer())
    program = """
        import cuda.pathfinder as first
        before = sys.meta_path[:]
        try:
            loader.install_as_pathfinder()
        except RuntimeError as error:
            show(str(error))
        assert sys.modules["cuda.pathfinder"] is first and sys.meta_path == before
    """
    message = machine.run(program)
    assert f"already imported, from {peer()}" in message
    assert "before importing" in message


def test_second_call_changes_nothing(machine):
    program = f"""
        import cuda.pathfinder
        before = sys.meta_path[:]
        {INSTALL}
        show(sys.meta_path == before)
    """
    assert machine.run(INSTALL, program)


def test_nothing_happens_without_the_call(machine):
    program = "loader.find_static_lib; import importlib.util as u; show(u.find_spec('cuda'))"
    assert machine.run(program) is None


def test_client_that_only_loads_imports_no_finder_and_nothing_is_written(machine):
    machine.wheels("xrt13")
    machine.env["PYTHONDONTWRITEBYTECODE"] = 1
    program = f"""
        written = []
        def watch(event, arguments):
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                written.append(arguments[0])
        sys.addaudithook(watch)
        {INSTALL}
        from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib
        load_nvidia_dynamic_lib("xrt")
        show([written, "ctk_loader._finders" in sys.modules])
    """
    assert machine.run(program) == [[], False]


def test_optional_import_hides_only_a_missing_module_or_library(machine):
    package(machine, "cuda/broken.py", "import missing_dependency")
    machine.sys_path.append(package(machine, "cuda/fine.py"))
    program = """
        from cuda.pathfinder._optional_cuda_import import _optional_cuda_import
        def outcome(name, probe=None):
            try:
                return getattr(_optional_cuda_import(name, probe_function=probe), "__name__", None)
            except Exception as error:
                return type(error).__name__
        show([
            outcome("cuda.fine", lambda module: module.__name__),
            outcome("cuda.absent"),
            outcome("cuda.broken"),
            outcome("cuda.fine", lambda module: load("xrt")),
            outcome("cuda.fine", lambda module: 1 / 0),
        ])
    """
    expected = ["cuda.fine", None, "ModuleNotFoundError", None, "ZeroDivisionError"]
    assert machine.run(INSTALL, program) == expected


def test_error_is_of_the_peers_module_and_another_process_can_unpickle_it(machine):
    program = """
        import pickle
        try:
            load("xdrv")
        except RuntimeError as error:
            show([type(error).__module__, pickle.dumps(error).hex()])
    """
    module, pickled = machine.run(INSTALL, program)
    assert module == "cuda.pathfinder"
    program = f"""
        import pickle
        error = pickle.loads(bytes.fromhex({pickled!r}))
        show([type(error) is loader.DynamicLibNotFoundError, error.kind, "driver" in str(error)])
    """
    assert machine.run(program) == [True, "no-driver", True]


def test_found_via_is_conda_only_where_conda_prefix_names_the_environment(machine):
    (machine.root / "conda/conda-meta").mkdir(parents=True)
    machine.toolkit(Path("conda", "Library" if WINDOWS else ""), "xrt12")
    machine.setup.append(f"sys.prefix = {str(machine.root / 'conda')!r}")
    assert machine.load("xrt", before=INSTALL).found_via == "system-ctk-root"
    machine.env["CONDA_PREFIX"] = machine.root / "conda"
    assert machine.load("xrt", before=INSTALL).found_via == "conda"


def test_vendored_copy_stands_in_too(root):
    machine = Machine(root, write_loader(root / "src", package="mine._cuda"), "mine._cuda")
    path = machine.artifact_wheel("program:xcc", 13)
    program = "from cuda.pathfinder import find_nvidia_binary_utility as find; show(find('xcc'))"
    assert machine.run(INSTALL, program) == str(path)
