"""Both packages, built and installed as users get them, then used outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from support.binaries import SMALL_WHEELS, tree
from support.downloads import REPO, wheel

pytestmark = pytest.mark.full


def call(*command, cwd=None):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, as the one commit of a new repository."""
    root = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=REPO).split("\0"):
        if (REPO / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, root / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"],
    ):
        call("git", *command, cwd=root)
    return root


def installed(repository, subdirectory, way, folder):
    """The scripts folder of a new environment that has that project."""
    requirement = f"git+{repository.as_uri()}" + (
        f"#subdirectory={subdirectory}" if subdirectory else ""
    )
    if way == "sdist-to-wheel":
        call(
            sys.executable,
            "-m",
            "build",
            "--no-isolation",
            "--outdir",
            folder / "dist",
            repository / subdirectory,
        )
        (requirement,) = (folder / "dist").glob("*.whl")
    call(sys.executable, "-m", "venv", folder / "environment")
    call(folder / "environment/bin/pip", "install", "--quiet", requirement)
    return folder / "environment/bin"


@pytest.mark.parametrize("way", ["sdist-to-wheel", "git"])
def test_tool_starts_a_workspace_and_bumps_it(repository, tmp_path, way):
    scripts = installed(repository, "", way, tmp_path)
    call(scripts / "ctk-catalog", "init", cwd=tmp_path)
    call(
        scripts / "update-catalog", tree(tmp_path / "99.0.0", "lib64/libcudart.so.99"), cwd=tmp_path
    )
    call(scripts / "ctk-catalog", "check", cwd=tmp_path)
    assert (
        "libcudart.so.99"
        in (tmp_path / "generated/ctk_loader/supported_nvidia_libs.py").read_text()
    )
    assert "cufft64_12.dll" in call(
        scripts / "ctk-catalog", "diff", "12.9.1", "13.1.1", cwd=tmp_path
    )


@pytest.mark.parametrize("way", ["sdist-to-wheel", "git"])
def test_loader_has_no_dependencies_and_works_beside_the_peer(repository, tmp_path, way):
    scripts = installed(repository, "generated", way, tmp_path)
    assert [line[:10] for line in call(scripts / "pip", "freeze").splitlines()] == ["ctk-loader"]
    call(
        scripts / "pip",
        "install",
        "--quiet",
        wheel("cuda-pathfinder==1.10.2"),
        wheel(SMALL_WHEELS["13.1.1"]["cudart"]),
    )
    script = "import ctk_loader as a, cuda.pathfinder as b\n"
    script += "for each in a, b: print(each.load_nvidia_dynamic_lib('cudart').abs_path)"
    ours, theirs = call(scripts / "python", "-c", script, cwd=tmp_path).split()
    assert ours == theirs
    assert ours.endswith("site-packages/nvidia/cu13/lib/libcudart.so.13")
