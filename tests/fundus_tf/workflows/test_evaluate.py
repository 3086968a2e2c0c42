import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers

from eyewes_tf import EyeWeS
from fundus_tf.datasets.examples import Dataset, Example
from fundus_tf.metrics.lesion_level import lesion_metrics, matches
from fundus_tf.workflows.evaluate import evaluate
from tests.pictures import other_eye, planted, save, tiny_explain


def red_detector():
    images = keras.Input((32, 32, 3))
    redness = layers.Conv2D(1, 1)
    features = keras.Model(images, redness(images))
    head = keras.Sequential([keras.Input((32, 32, 1)), layers.Conv2D(1, 1)])
    redness.set_weights([np.float32([1, -1, 0]).reshape(1, 1, 3, 1), np.zeros(1)])
    head.set_weights([np.full((1, 1, 1, 1), 0.2), np.full(1, -24)])
    return EyeWeS(networks=(features, head), preparation="plain")


def test_removing_what_a_model_uses_lowers_its_probability_and_chance_does_not(tmp_path):
    images, labels, _ = planted(16, seed=3)
    images[labels[:, 1] == 1, ..., 2] = 128
    examples = [
        Example(save(tmp_path / f"{n}.png", image.astype("uint8")), {"dr": int(label)}, "squares")
        for n, (image, label) in enumerate(zip(images, labels[:, 0], strict=True))
    ]
    model = red_detector()
    found = evaluate(model, Dataset(examples), tmp_path / "out")["squares"]["faithfulness"]
    removal = found["removal"]
    assert removal["photographs"] == labels[:, 0].sum()
    assert removal["area"]["value"] == pytest.approx(36 / 1024, rel=0.2)
    assert removal["fall_random"]["value"] < 0.1 < 0.9 < removal["fall_marked"]["value"]
    assert found["healthy"]["area"]["value"] == 0
    assert (tmp_path / "out/reliability.png").exists()


def test_findings_and_lesions_count_once_each():
    first, second, red, yellow = np.zeros((4, 20, 20), bool)
    red[2:8, 2:8] = red[15, 15] = yellow[2, 15] = True
    first[3, 3] = first[6, 6] = first[18, 2] = second[3, 16] = True
    maps = np.dstack([~(first | second), first, second]).astype("f")
    figures = lesion_metrics([matches(maps, {"red": red, "yellow": yellow})], ["a", "b"])
    assert (figures["precision"]["value"], figures["recall"]["value"]) == (3 / 4, 2 / 3)
    assert figures["recall_by_type"]["red"]["value"] == 1 / 2
    shares = [[m["precision"][k]["value"] for k in ("red", "yellow")] for m in figures["maps"]]
    assert shares == [[2 / 3, 0], [0, 1]]
    peaks = [[m["peak_precision"][k]["value"] for k in ("red", "yellow")] for m in figures["maps"]]
    assert peaks == [[1, 0], [0, 1]]


def test_flags_ungradable_rows_and_every_other_input_are_accounted_for(tmp_path):
    for number in range(7):
        save(tmp_path / f"in/{number}.png", other_eye(number) * (number != 4))
    rows = [
        "0,0,0,1,test",
        "1,2,1,0,test",
        "2,0,,0,test",
        "3,U,,,test",
        "4,U,,,test",
        "5,1,,,train",
    ]
    (tmp_path / "in/labels.csv").write_text("\n".join(["image,grade,dme,amd,split", *rows]))
    model = tiny_explain(image_labels=["mild", "moderate", "severe", "pdr", "dme"])
    found = evaluate(model, tmp_path / "in", tmp_path / "out")["in"]
    assert (found["photographs"], found["refused"]) == (3, 0)
    assert found["ungradable"] == {"photographs": 2, "refused": 1}
    assert (found["grades"]["eyes"], found["labels"]["dme"]["eyes"]) == (3, 2)
    assert found["labels_not_in_model"] == ["amd"]
    assert found["faithfulness"]["healthy"]["photographs"] == 2
    assert pd.read_csv(tmp_path / "out/left_out.csv")["reason"].tolist() == [
        *["marked ungradable"] * 2,
        "in no label table",
        "not in the chosen split or names",
    ]
