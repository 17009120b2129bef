"""Short ways to write the model's values."""

from ctk_catalog.model.binary import Binary, Layout
from ctk_catalog.model.evidence import Record
from ctk_catalog.model.platform import Arch, Platform
from ctk_catalog.model.release import Label


def binary(name, folder="lib64", source="tree", needed=()):
    layout = Layout.WHEEL if source.endswith(".whl") else Layout.TOOLKIT
    return Binary(name, name, folder, layout, Arch.X86_64, needed, source)


def record(label, *binaries, platform="linux-x86_64", **fields):
    return Record(Label.from_stored(label), Platform(platform), binaries, **fields)
