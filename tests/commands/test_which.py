"""`ctk-catalog which`, on the committed evidence and outside any workspace."""

import json

import pytest

from support.workspaces import run


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def matches(name):
    return json.loads(run("which", "--json", name).stdout)["matches"]


def installs(match):
    return {each["major"]: each["install"] for each in match["majors"]}


@pytest.mark.parametrize(
    "typed",
    [
        "cudaStreamGetDevice",
        "cudaStreamGetDevice@libcudart.so.12",
        "a.so: undefined symbol: cudaStreamGetDevice, version libcudart.so.12",
    ],
)
def test_symbol_has_its_first_release_and_the_lowest_wheel_that_will_do(typed):
    (match,) = matches(typed)
    assert (match["kind"], match["library"], match["releases"][0]) == ("symbol", "cudart", "12.8.0")
    assert installs(match)[12] == "nvidia-cuda-runtime-cu12>=12.8.57"


def test_symbol_that_ended_with_cuda_12_says_so():
    lines = run("which", "cudaThreadSynchronize").stdout.splitlines()
    assert lines[0].startswith("cudaThreadSynchronize is a symbol of cudart")
    assert lines[1] == "  CUDA 12: 12.0.0 to 12.9.2"
    assert lines[3:] == ["    pip install nvidia-cuda-runtime-cu12"]


@pytest.mark.parametrize(
    "typed", ["libcufft.so.12", "/usr/lib/libcufft.so.12.1.0.78", r"C:\cuda\CUFFT64_12.DLL"]
)
def test_file_name_has_its_major_from_the_evidence_and_not_from_its_digits(typed):
    (match,) = matches(typed)
    assert (match["library"], list(installs(match))) == ("cufft", [13])
    assert installs(match)[13].startswith("nvidia-cufft>=12.")


def test_name_of_a_single_release_pins_its_wheel():
    (match,) = matches("cupti64_2025.2.0.dll")
    assert (match["releases"], installs(match)) == (
        ["12.9.0"],
        {12: "nvidia-cuda-cupti-cu12==12.9.19"},
    )


def test_library_answers_in_any_letter_case_with_the_artifacts_of_its_name():
    assert [(each["name"], each["kind"]) for each in matches("NVJITLINK")] == [
        ("nvJitLink", "library"),
        ("nvjitlink", "header"),
    ]


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("libcuda.so.1", "comes with the NVIDIA driver"),
        ("libcurand.so.11", "no recorded release"),
        ("ncclAllReduce", "packaged separately"),
        ("libcudnn_ops.so.9", "pip install nvidia-cudnn-cu13"),
        ("libdevice.10.bc", "nvidia-cuda-nvcc-cu12>=12.0.76"),
    ],
)
def test_what_no_toolkit_library_is_gets_an_answer_too(typed, printed):
    assert printed in run("which", typed).stdout


@pytest.mark.parametrize(
    ("typed", "nearest"),
    [("cudaStreamGetDevise", "cudaStreamGetDevice"), ("libcudart.so.11.0", "libcudart.so.1")],
)
def test_unknown_name_exits_1_with_the_nearest(typed, nearest):
    assert f"The nearest: {nearest}" in run("which", typed, code=1).stdout
    assert json.loads(run("which", "--json", typed, code=1).stdout)["matches"] == []


def test_file_that_came_late_in_a_major_has_a_lowest_wheel():
    assert "'nvidia-cuda-runtime-cu12>=12.9.37'" in run("which", "libcudadevrt.a").stdout


def test_platforms_that_disagree_on_a_symbol_get_an_answer_each():
    linux, windows = matches("cuptiDisableNonOverlappingMode")
    assert (linux["platforms"], linux["releases"][-1]) == (
        ["linux-aarch64", "linux-x86_64"],
        "12.9.2",
    )
    assert (windows["platforms"], windows["releases"][-1]) == (["windows-x86_64"], "13.1.2")


def test_wheel_that_later_dropped_the_whole_library_gets_an_upper_bound():
    (match,) = matches("libnvToolsExt.so.1")
    assert installs(match) == {12: "nvidia-nvtx-cu12<=12.8.90"}
