"""Installed away from the checkout, from a wheel and from a git URL, `online-sgd demo` runs."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distribution, distributions
from pathlib import Path

import httpx
from packaging.requirements import Requirement

from tests.fixtures.programs import require
from tests.fixtures.service import free_port, wait_until

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", source.parent, source)
    [path] = source.parent.glob("*.whl")
    return path


def git_url(source):
    git = [require("git", "apt-get install git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Copy the source"]]:
        run(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


def link_requirements(site_packages):
    """Link in what `pip install` would download, and no more, so that an undeclared import still fails."""
    [ours] = distributions(path=[str(site_packages)])
    waiting, seen = [(ours, "")], set()
    while waiting:
        package, extra = waiting.pop()
        for needed in map(Requirement, package.requires or ()):
            if not needed.marker or needed.marker.evaluate({"extra": extra}):
                wanted = {(needed.name, name) for name in ["", *needed.extras]} - seen
                seen |= wanted
                waiting += [(distribution(name), extra) for name, extra in wanted]
    for package in map(distribution, {name for name, _ in seen}):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site_packages / top).exists():
                (site_packages / top).symlink_to(package.locate_file(top))


def install(package, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    run(sys.executable, "-m", "venv", "--clear", "--without-pip", venv)
    run(*PIP, "--python", venv / "bin/python", "install", "--no-deps", package(source))
    shutil.rmtree(source)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": venv}))
    assert [path.name for path in site_packages.iterdir() if path.suffix != ".dist-info"] == ["online_sgd"]
    link_requirements(site_packages)
    return venv / "bin/online-sgd"


def check_demo(program, tmp_path):
    port, log = free_port(), tmp_path / "log"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with log.open("w") as output:
        command = [program, "demo", "--optimizer", "adam", "--port", str(port)]
        demo = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=output, stderr=output)
    try:
        wait_until(lambda: "accuracy" in log.read_text() or demo.poll() is not None, describe=log.read_text)
        assert demo.poll() is None, log.read_text()
        url, body = re.search(r"curl -s (\S+) -d '(.*)'", log.read_text()).groups()
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
            assert http.post(url, content=body).json()["examples"] > 0
            for path in ["/", "/page/main.js", "/page/style.css", "/page/icon.svg"]:
                http.get(path).raise_for_status()
        demo.terminate()
        assert demo.wait(60) == 0, log.read_text()
    finally:
        demo.kill()


def test_the_installed_demo_runs(tmp_path):
    # One after the other in the same place, so that the model is compiled once.
    for package in [wheel, git_url]:
        check_demo(install(package, tmp_path), tmp_path)
