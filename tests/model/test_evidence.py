import pytest

from ctk_catalog.model.package import Pin
from support.model import binary, record

LISTED = binary("cublas64_13.dll", "bin", "listing.txt", needed=None)
READ = binary("CUBLAS64_13.DLL", "BIN", "tree", needed=("cublasLt64_13.dll",))


@pytest.mark.parametrize(("first", "second"), [(LISTED, READ), (READ, LISTED)])
def test_reading_supersedes_a_listing_whichever_comes_first(first, second):
    assert record("13.1.1", first).extended([second]).binaries == (READ,)


def test_later_reading_of_a_wheel_clears_its_unread_pin_and_no_other():
    cublas, npp = Pin.parse("nvidia-cublas==13.2.1.1.*"), Pin.parse("nvidia-npp==13.0.3.3.*")
    wheel = "nvidia_cublas-13.2.1.1-py3-none-manylinux_2_27_x86_64.whl"
    earlier = record("13.1.1", unread=(cublas, npp))
    assert earlier.extended([binary("libcublas.so.13", source=wheel)]).unread == (npp,)
