"""The records that pip and conda leave of what they install."""

import base64
import hashlib
import json


def install_wheel(machine, project, version, *files, site="site"):
    """Record that the wheel installed *files*, as they now are, into that entry of sys.path."""
    site_packages = machine.root / site
    rows = []
    for file in files:
        data = file.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        rows.append(f"{file.relative_to(site_packages).as_posix()},sha256={digest},{len(data)}")
    folder = site_packages / f"{project.replace('-', '_')}-{version}.dist-info"
    folder.mkdir(parents=True)
    (folder / "RECORD").write_text("\n".join(rows), "utf-8")
    machine.sys_path.append(site_packages)


def install_conda_package(prefix, project, version, *files):
    """Record that the package installed *files* into the conda environment at *prefix*."""
    (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
    record = {"files": [file.relative_to(prefix).as_posix() for file in files]}
    (prefix / f"conda-meta/{project}-{version}-h0_0.json").write_text(json.dumps(record))
