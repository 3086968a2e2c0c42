import cv2
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from skimage.data import astronaut
from typer.testing import CliRunner

from experiments.quality.__main__ import app
from experiments.quality.fitting import cutoff
from experiments.quality.photographs import field_of, listed
from experiments.quality.spoiling import SPOILERS, blur, haze
from experiments.quality.vessels import own_damage
from fundus_tf.images.quality import WEIGHTS
from tests.pictures import other_eye, retina, save


@pytest.fixture(scope="module")
def eye(tmp_path_factory):
    image, field = field_of(save(tmp_path_factory.mktemp("eye") / "eye.png", retina()))
    return image.astype(np.float32), field


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_more_damage_changes_more(eye, spoiler):
    slight, grave = (spoiler(eye[0], damage, np.random.default_rng(1)) for damage in (0.1, 0.8))
    assert grave.shape == eye[0].shape and grave.dtype == np.float32
    assert np.abs(slight - eye[0]).mean() < np.abs(grave - eye[0]).mean()


@pytest.mark.parametrize("spoiler", [blur, haze])
def test_a_photographs_own_damage_is_on_the_scale_of_the_added(eye, spoiler):
    spoiled = spoiler(eye[0], 0.8, np.random.default_rng(0))
    assert own_damage(*eye) < 0.2 and own_damage(spoiled, eye[1]) > 0.5


def test_the_cutoff_spares_each_source_and_ignores_the_ungradable():
    table = pd.DataFrame(
        {"source": [*"ab"] * 100, "grade": 1, "gradable": np.nan, "is_gradable": True}
    )
    logits = np.linspace(0, 1, 200) + 5 * (table["source"] == "a")
    table.loc[:9, "is_gradable"], table.loc[10:19, "grade"], logits[:20] = False, 0, -9
    assert 0.1 < cutoff(table, logits) < 0.15


def test_the_command_makes_weights_like_the_shipped_ones(tmp_path):
    rows = ["image,source,grade,gradable"]
    for number in range(24):
        image = other_eye(number) if number % 6 else cv2.blur(other_eye(number), (15, 15))
        save(tmp_path / f"eyes/{number // 2}_{('left', 'right')[number % 2]}.png", image)
        rows.append(f"{number // 2}_{('left', 'right')[number % 2]}.png,a,0,{int(number % 6 > 0)}")
    (tmp_path / "eyes/labels.csv").write_text("\n".join(rows))
    table = listed([tmp_path / "eyes"])
    assert (
        table.groupby(table["path"].map(lambda p: p.name.split("_")[0]))["split"].nunique().max()
        == 1
    )
    assert (len(table), table["is_gradable"].sum()) == (24, 20)

    data = [tmp_path / "eyes", "--others", save(tmp_path / "others/a.png", astronaut()).parent]
    out = tmp_path / "quality.safetensors"
    for command in (
        ["train", *data, "--out", out, "--steps", 2],
        ["check", *data, "--weights", out],
    ):
        result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "no retina, round" in result.output
    made, shipped = ({k: v.shape for k, v in load_file(f).items()} for f in (out, WEIGHTS))
    assert made == shipped
