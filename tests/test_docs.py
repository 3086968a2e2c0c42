import re
import shutil
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def test_the_python_page_runs(clinic, tmp_path, monkeypatch):
    shutil.copytree(clinic / "images", tmp_path / "photographs")
    shutil.copy(clinic / "labels.csv", tmp_path)
    shutil.copy(clinic / "images/0_left.png", tmp_path / "eye.jpg")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S)), names)
    assert (names["table"]["status"] == "ok").all()
    assert names["metrics"][tmp_path.name]["eyes"] > 0
