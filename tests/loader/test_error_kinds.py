"""An error's kind tells code what the message tells people."""

import json

import pytest


def kind_in_report(machine, name):
    done = machine.python("-m", "ctk_loader", "--json", name)
    (row,) = json.loads(done.stdout)["libraries"]
    return row["error_kind"]


@pytest.mark.parametrize(
    ("installed", "name", "kind"),
    [
        (["xrt13"], "xrt", None),
        (["xrt13"], "xblas", "not-found"),
        (["xrt13"], "xelsewhere", "not-available"),
        (["xjpeg13"], "xjpeg", "not-loadable"),
        (["xsparse12"], "xsparse", "not-loadable"),
        (["xrt13"], "xdrv", "no-driver"),
        (["xmp13"], "xmp", "no-driver"),
        (["xnet13", "xmp13", "xblas13"], "xnet", "no-driver"),
        (["xnet13", "xmp13"], "xnet", "not-loadable"),
    ],
)
def test_report_gives_the_kind_of_each_failure(machine, installed, name, kind):
    machine.wheels(*installed)
    assert kind_in_report(machine, name) == kind


def test_damaged_dependency_is_not_blamed_on_the_driver(machine):
    blas = machine.wheels("xblas13", "xnet13", "xmp13")
    blas.write_bytes(blas.read_bytes()[:1000])
    assert kind_in_report(machine, "xnet") == "not-loadable"


@pytest.mark.parametrize(
    ("name", "kind"),
    [("xdrv", "no-driver"), ("xrt", "not-found"), ("pandas", "unknown-name")],
)
def test_error_keeps_its_class_message_and_kind_through_pickle(machine, name, kind):
    program = f"""
        import pickle
        try:
            load({name!r})
        except loader.DynamicLibNotFoundError as error:
            copy = pickle.loads(pickle.dumps(error))
            show([type(copy) is type(error), copy.args == error.args, copy.kind])
    """
    assert machine.run(program) == [True, True, kind]
