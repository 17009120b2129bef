"""The parts of a build grid, as TOML to add together."""


def row(cuda="13.0", torch="2.9.1", python='["3.12"]', more="", header="row"):
    return f'[[{header}]]\ncuda = "{cuda}"\ntorch = "{torch}"\npython = {python}\n{more}\n'


def package(more="", name="p"):
    return f"[package.{name}]\n{more}\n"


def override(cuda, torch, archs):
    return f'[[package.p.override]]\ncuda = "{cuda}"\ntorch = "{torch}"\narchs = "{archs}"\n'
