"""One CUDA major in a process."""

import pytest

from loader.machine import linux_only, preloading


def test_newest_major_is_the_default_whatever_the_order_of_sys_path(machine):
    machine.wheels("xrt12", site="first")
    newest = machine.wheels("xrt13", site="second")
    assert machine.load("xrt").path == newest


def test_earlier_step_wins_over_a_newer_major(machine):
    machine.system("xrt13")
    wheel = machine.wheels("xrt12")
    assert machine.load("xrt").path == wheel


def test_caller_can_pin_the_older_of_two_installed_majors(machine):
    machine.wheels("xrt13", "xrt12")
    assert machine.run("show(opened(load('xrt', cuda_major=12)).major())") == 12
    assert machine.ran == ["xrt12"]


@pytest.mark.parametrize("value", ["12", " 12 ", '"12"'])
def test_variable_pins_the_major(machine, value):
    machine.wheels("xrt13", "xrt12")
    machine.env["CTK_LOADER_CUDA_MAJOR"] = value
    assert machine.load("xrt").cuda_major == 12


def test_argument_wins_over_the_variable(machine):
    machine.wheels("xrt13", "xrt12")
    machine.env["CTK_LOADER_CUDA_MAJOR"] = "13"
    assert machine.load("xrt", cuda_major=12).cuda_major == 12


def test_pin_reaches_past_earlier_steps(machine):
    machine.wheels("xrt13")
    machine.system("xrt13")
    path = machine.toolkit("toolkit", "xrt12", variable="CUDA_PATH")
    assert machine.load("xrt", cuda_major=12).path == path
    assert machine.ran == ["xrt12"]


def test_unmet_pin_names_what_was_found_instead_and_the_wheel_to_install(machine):
    wheel, system = machine.wheels("xrt13"), machine.system("xrt13")
    error = machine.error("xrt", cuda_major=12)
    assert error.startswith("xrt of CUDA 12 was not found, only that of CUDA 13.")
    assert f"Found instead: {wheel} (CUDA 13)\nFound instead: {system} (CUDA 13)" in error
    assert error.endswith("Install it with `pip install nvidia-xrt-cu12` (CUDA 12).")
    assert machine.ran == []


def test_pin_on_a_major_that_the_catalog_lacks_says_so(machine):
    assert "knows it only for CUDA 13 or 12" in machine.error("xrt", cuda_major=11)


def test_pin_is_not_answered_from_an_earlier_load_of_another_major(machine):
    machine.wheels("xrt13")
    assert "only that of CUDA 13" in machine.error("xrt", before="load('xrt')", cuda_major=12)


def test_pin_that_differs_from_the_process_is_met_with_a_warning(machine):
    path = machine.wheels("xrt12", "xrt13")
    loaded = machine.load("xrt", before="load('xrt')", cuda_major=12, warns=True)
    assert loaded.path == path
    assert "Mixing CUDA majors" in loaded.warnings[0]


def test_pin_fails_when_the_other_major_holds_the_same_name(machine):
    wanted = machine.wheels("xvvm12", "xvvm13")
    error = machine.error("xvvm", before="load('xvvm')", cuda_major=12)
    assert f"{wanted} cannot be loaded, since the process already has" in error
    assert machine.ran == ["xvvm13"]


def test_major_of_a_library_that_another_package_loaded_is_followed(machine):
    runtime = machine.put("xrt12", "elsewhere")
    compiler = machine.wheels("xrtc12", "xrtc13")
    assert machine.load("xrtc", before=preloading(runtime)).path == compiler


@linux_only
def test_major_in_the_process_is_seen_through_a_fully_versioned_file_name(machine):
    runtime = machine.put("xrt12", "elsewhere", name="libxrt.so.12.9.79")
    compiler = machine.wheels("xrtc12", "xrtc13")
    assert machine.load("xrtc", before=preloading(runtime)).path == compiler


def test_major_in_the_process_wins_over_an_earlier_step(machine):
    machine.wheels("xrt12", "xblas13")
    path = machine.toolkit("toolkit", "xblas12", variable="CUDA_PATH")
    assert machine.load("xblas", before="load('xrt')").path == path


def test_unavoidable_mix_loads_with_one_warning_that_names_both_files(machine):
    runtime, solver = machine.wheels("xrt12"), machine.wheels("xsolver13", "xblas13", "xsparse13")
    (warning,) = machine.load("xsolver", before="load('xrt')", warns=True).warnings
    assert f"{solver} is CUDA 13, but {runtime} is CUDA 12" in warning


def test_mix_is_warned_of_at_the_callers_line_before_anything_loads(machine):
    machine.wheels("xrt12", "xblas13")
    program = """
        load("xrt")
        warnings.filterwarnings("error", module="__main__")
        try:
            load("xblas")
        except RuntimeWarning:
            show("refused")
    """
    assert machine.run(program) == "refused"
    assert machine.ran == ["xrt12"]


def test_major_comes_from_the_evidence_not_from_the_digits(machine):
    machine.wheels(
        "xsolver12", "xblas12", "xsparse12", "xlink12", "xsolver13", "xblas13", "xsparse13"
    )
    loaded = machine.load("xsolver", cuda_major=12)
    assert "11" in loaded.path.name
    assert machine.ran[-1] == "xsolver12"


@pytest.mark.parametrize("major", [12, 13])
def test_wheel_folder_tells_the_major_of_a_shared_name(machine, major):
    machine.wheels("xvvm12", "xvvm13")
    assert machine.load("xvvm", cuda_major=major).cuda_major == major
    assert machine.ran == [f"xvvm{major}"]


def test_linked_names_tell_the_major_of_a_shared_name(machine):
    machine.toolkit("toolkit", "xsparse12", variable="CUDA_PATH")
    machine.wheels("xlink12", "xlink13")
    assert machine.load("xsparse").cuda_major == 12
    assert machine.ran == ["xlink12", "xsparse12"]


def test_neighbours_tell_the_major_of_a_shared_name_before_it_is_loaded(machine):
    machine.system("xvvm13", "xrt13")
    path = machine.toolkit("toolkit", "xvvm12", "xrt12", variable="CUDA_PATH")
    loaded = machine.load("xvvm", cuda_major=12)
    assert (loaded.path, loaded.cuda_major, machine.ran) == (path, 12, ["xvvm12"])


def test_project_name_tells_the_major_of_a_wheel_with_a_shared_name_and_folder(machine):
    machine.wheels("xdnn12", "xblas12", "xblas13")
    (machine.root / "site/nvidia_xdnn_cu12-9.1.dist-info").mkdir()
    assert machine.load("xdnn").cuda_major == 12
    assert machine.ran == ["xblas12", "xdnn12"]


def test_name_with_no_evidence_takes_its_major_from_where_it_lies(machine):
    machine.wheels("xrand13new")
    assert "only that of CUDA 13" in machine.error("xrand", cuda_major=12)
    assert machine.load("xrand").cuda_major == 13


def test_library_whose_major_cannot_be_told_meets_any_pin_and_says_none(machine):
    path = machine.system("xvvm13")
    loaded = machine.load("xvvm", cuda_major=12)
    assert (loaded.path, loaded.cuda_major) == (path, None)


@pytest.mark.parametrize("value", ["twelve", "12.9", "cu12", "-1", "120", "²"])
def test_bad_major_in_the_variable_is_refused_with_an_example(machine, value):
    machine.env["CTK_LOADER_CUDA_MAJOR"] = value
    error = machine.error("xrt", kind="ValueError")
    assert error == f"CTK_LOADER_CUDA_MAJOR is {value!r}, but must be a CUDA major alone, like 12."


@pytest.mark.parametrize("value", ["12", 12.9, True])
def test_major_that_is_not_an_integer_is_refused(machine, value):
    assert "like 12" in machine.error("xrt", kind="TypeError", cuda_major=value)
