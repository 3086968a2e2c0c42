import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def test_the_python_page_runs(clinic, tmp_path, monkeypatch):
    shutil.copytree(clinic / "images", tmp_path / "photographs")
    shutil.copy(clinic / "labels.csv", tmp_path)
    shutil.copy(clinic / "images/0_left.png", tmp_path / "eye.jpg")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.S)),
        names,
    )
    assert (names["table"]["status"] == "ok").all()
    assert names["metrics"][tmp_path.name]["eyes"] > 0


def test_the_first_reproduction_runs(tmp_path):
    commands = re.search(r"```sh\n(.*?)```", (DOCS / "experiments.md").read_text("utf-8"), re.S)[1]
    for command in commands.splitlines():
        subprocess.run(
            [sys.executable, *command.split()[1:]],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(DOCS.parent)},
            check=True,
        )
    assert "| 60 (paper: 52) |" in (tmp_path / "results/eyewes_table1.md").read_text("utf-8")
