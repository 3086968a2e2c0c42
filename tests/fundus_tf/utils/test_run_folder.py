import json
import shutil

import pandas as pd
import pytest

from fundus_tf.images.files import find_inputs
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import write_table

RUN = {"command": "ExplAIn train", "recipe": "fast"}


def test_a_killed_run_knows_its_files(tmp_path):
    with claimed(tmp_path / "run", RUN, ["checkpoint.npz"]):
        (tmp_path / "run/checkpoint.npz").write_text("half way")
        (tmp_path / "run/.partial-1.npz").touch()
        killed = shutil.copytree(tmp_path / "run", tmp_path / "killed")
    with claimed(killed, RUN, ["checkpoint.npz"]):
        assert (killed / "checkpoint.npz").read_text() == "half way"
        assert not (killed / ".partial-1.npz").exists()


def test_a_training_run_of_format_1_resumes(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 1, **RUN}))
    (tmp_path / "checkpoint.npz").touch()
    with claimed(tmp_path, RUN, ["checkpoint.npz", "model.keras"]):
        pass
    assert json.loads((tmp_path / "run.json").read_text())["files"] == ["checkpoint.npz"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "damaged") for text in ("", "{", "[]", '{"sequencer": 1}', "\xff")),
        ('{"format_version": 2, "command": "predict", "files": ["../eye.jpg"]}', "damaged"),
        ('{"format_version": 3}', "newer version"),
    ],
)
def test_a_run_file_that_we_cannot_read(tmp_path, text, message):
    folder = tmp_path / "visit"
    folder.mkdir()
    (folder / "run.json").write_text(text, "latin-1")
    (folder / "IM0001").touch()
    assert list(find_inputs(tmp_path)) == ["visit/IM0001"]
    with (
        pytest.raises(InputError, match=message),
        claimed(folder, {"command": "predict"}, [], True),
    ):
        pass


def test_counts_are_never_rounded(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"n": [3446081, 1 / 3, -2e9, None], "m": 1}))
    lines = ["n,m", "3446081,1", "0.333333,1", "-2000000000,1", ",1"]
    assert (tmp_path / "t.csv").read_text().splitlines() == lines
