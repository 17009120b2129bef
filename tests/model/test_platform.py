import sysconfig

import pytest

from ctk_catalog.errors import Error
from ctk_catalog.model.platform import Platform


@pytest.mark.parametrize(
    ("python_name", "platform"),
    [
        ("linux-aarch64", "linux-aarch64"),
        ("win-amd64", "windows-x86_64"),
        ("win-arm64", "windows-aarch64"),
    ],
)
def test_host_is_the_interpreters_platform(monkeypatch, python_name, platform):
    monkeypatch.setattr(sysconfig, "get_platform", lambda: python_name)
    assert Platform.host() == platform


@pytest.mark.parametrize("python_name", ["macosx-14.0-arm64", "win32", "linux-ppc64le"])
def test_host_without_cuda_is_an_error_that_names_it(monkeypatch, python_name):
    monkeypatch.setattr(sysconfig, "get_platform", lambda: python_name)
    with pytest.raises(Error, match=python_name):
        Platform.host()
