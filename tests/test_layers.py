import re
import subprocess
import sys
from pathlib import Path

import pytest

import passby

PACKAGE = Path(passby.__file__).parent
PARTS = {"audio", "dsp", "fusion", "daemon", "training", "console", "cli"}


@pytest.mark.parametrize("part", ["audio", "dsp", "fusion"])
def test_the_lower_parts_import_no_other(part):
    source = "".join(path.read_text() for path in (PACKAGE / part).rglob("*.py"))
    assert set(re.findall(r"(?:from|import) passby\.(\w+)", source)) & PARTS == {part}


def imports(*arguments, **options):
    command = [sys.executable, "-X", "importtime", "-m", "passby", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, check=True, **options)
    return result.stdout.decode(), set(re.findall(r"\| +([\w.]+)\n", result.stderr.decode()))


def test_a_running_daemon_loads_neither_training_nor_scipy(road_model, target_pass, tmp_path):
    options = ["--rate", 8000, "--model", road_model, "--state-dir", tmp_path, "--publish", "ipc://pub"]
    output, modules = imports("run", "-", *options, input=target_pass.read_bytes(), cwd=tmp_path)
    assert "ALERT" in output and "numpy" in modules
    assert not modules & {"passby.training", "sklearn", "scipy", "av", "matplotlib"}


def test_help_loads_no_numpy():
    output, modules = imports("--help")
    assert "classify" in output and "typer" in modules and "numpy" not in modules


def test_every_public_name_exists():
    assert [getattr(passby, name).__name__ for name in passby.__all__] == passby.__all__
