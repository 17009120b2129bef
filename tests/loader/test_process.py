"""What the loader does to the process that imports it."""

from loader.machine import linux_only


def test_every_call_returns_the_same_object(machine):
    machine.wheels("xrt13")
    assert machine.run("show(load('xrt') is load('xrt') is load('xrt', cuda_major=13))")


def test_failure_is_not_cached(machine):
    path = machine.toolkit("toolkit", "xrt13")
    assert (
        machine.load("xrt", before="attempt('xrt'); os.environ['CUDA_PATH'] = '../toolkit'").path
        == path
    )


def test_library_stays_loaded_when_the_package_that_loaded_it_lets_go(machine):
    path = machine.put("xrt13", "elsewhere")
    program = f"""
        import _ctypes
        theirs = ctypes.CDLL({str(path)!r})
        ours = load("xrt")
        (_ctypes.FreeLibrary if sys.platform == "win32" else _ctypes.dlclose)(theirs._handle)
        show(opened(ours).major())
    """
    assert machine.run(program) == 13


def test_threads_get_one_result_and_one_major(machine):
    machine.wheels(
        "xsolver12",
        "xblas12",
        "xsparse12",
        "xlink12",
        "xsolver13",
        "xblas13",
        "xsparse13",
        "xlink13",
    )
    program = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-6)
        names = ["xsolver", "xblas", "xsparse", "xlink"] * 4
        barrier = threading.Barrier(len(names))
        def after_the_others(name):
            barrier.wait()
            return load(name)
        results = list(ThreadPoolExecutor(len(names)).map(after_the_others, names))
        show([len(set(map(id, results))), list({result.found_via for result in results})])
    """
    assert machine.run(program) == [4, ["site-packages"]]
    assert sorted(machine.ran) == ["xblas13", "xlink13", "xsolver13", "xsparse13"]


@linux_only
def test_child_forked_during_another_threads_load_can_load(machine):
    machine.wheels("xrt13", "xblas13")
    program = """
        import signal, threading
        inside, forked = threading.Event(), threading.Event()
        def pause(event, arguments):
            if event == "ctypes.dlopen" and "xblas" in str(arguments[0]) and not inside.is_set():
                inside.set()
                forked.wait()
        sys.addaudithook(pause)
        threading.Thread(target=load, args=["xblas"]).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(load("xrt").cuda_major)
        forked.set()
        show(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert machine.run(program) == 13


def test_import_and_load_read_no_metadata_start_no_process_and_import_little(machine):
    machine.wheels("xrt13")
    for number in range(300):
        (machine.root / f"site/package{number}-1.0.dist-info").mkdir()
    program = """
import ctypes, io, os, sys
before, events = set(sys.modules), []
reads = ("open", "os.listdir", "os.scandir")
starts = ("os.fork", "os.posix_spawn", "os.system", "subprocess.Popen")
def watch(event, arguments):
    if event in starts or (event in reads and "dist-info" in str(arguments[0])):
        events.append(event)
sys.addaudithook(watch)
import ctk_loader
ctk_loader.load_nvidia_dynamic_lib("xrt")
new = set(sys.modules) - before
print(*(name for name in new if not name.startswith("ctk_loader")))
print(len(new), events)
"""
    # Each module costs a tenth of a millisecond, which is most of what a load costs.
    assert machine.python("-c", program).stdout.splitlines() == ["__future__", "11 []"]
