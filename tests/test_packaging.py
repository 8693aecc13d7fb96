"""The other tests import the checkout, so they cannot see a file that the wheel lacks."""

import shutil
import subprocess
import sys
import tomllib
import zipfile

from chainforest.shadowing import PACKAGES
from tests.commands import ROOT


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    for package in {"chainforest", *PACKAGES}:
        shutil.copytree(
            ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    files = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert files - set(archive.namelist()) == set()


def test_the_image_gets_every_package():
    let_in = {line.removeprefix("!") for line in (ROOT / ".dockerignore").read_text().splitlines()}
    assert {"chainforest", *PACKAGES} <= let_in


def test_the_image_finds_the_driver_that_gke_mounts():
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    (paths,) = (line.partition("=")[2] for line in lines if line.startswith("ENV LD_LIBRARY_PATH="))
    assert "/usr/local/nvidia/lib64" in paths.split(":")


def test_every_extra_is_installed_for_the_tests():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    assert f"chainforest[{','.join(sorted(extras.keys() - {'dev'}))}]" in extras["dev"]
