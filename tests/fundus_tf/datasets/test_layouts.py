import shutil
from collections import Counter

import openpyxl
import pandas as pd
import pytest

from fundus_tf.datasets import idrid
from fundus_tf.datasets.layouts import read_data
from fundus_tf.labels.labels import UNKNOWN, target
from fundus_tf.training.data import common_labels
from fundus_tf.utils.errors import InputError


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def described(folder):
    return [
        (e.path.name, sum(e.labels.values()), e.patient, e.eye, e.split)
        for e in read_data(folder).examples
    ]


def test_eyepacs(tmp_path):
    files = {
        "train/10_left.jpeg": "",
        "test/1_right.jpeg": "",
        "trainLabels.csv": "image,level\n10_left,2",
        "retinopathy_solution.csv": "image,level,Usage\n1_right,4,Private",
        "sampleSubmission.csv": "image,level\n1_right,0",
    }
    assert described(lay_out(tmp_path, files)) == [
        ("1_right.jpeg", 4, "1", "right", "test"),
        ("10_left.jpeg", 2, "10", "left", "train"),
    ]


def test_aptos(tmp_path):
    files = {
        "train_images/0e12.png": "",
        "train.csv": "id_code,diagnosis\n0e12,3",
        "test.csv": "id_code\nab",
    }
    assert described(lay_out(tmp_path, files)) == [("0e12.png", 3, "", "", "train")]


def test_deepdrid_takes_the_eye_from_the_filled_column(tmp_path):
    folder = "regular-fundus-validation"
    table = "patient_id,image_id,image_path,left_eye_DR_Level,right_eye_DR_Level\n"
    table += f"5,5_r3,\\{folder}\\5\\5_r3.jpg,1,"
    files = {f"{folder}/Images/5/5_r3.jpg": "", f"{folder}/{folder}.csv": table}
    assert described(lay_out(tmp_path, files)) == [("5_r3.jpg", 1, "5", "left", "validation")]


def test_messidor_2(tmp_path):
    table = "image_id,adjudicated_dr_grade,adjudicated_dme,adjudicated_gradable\n"
    table += "20051020_1_0100_PP.png,3,0,1\nIM1.jpg,,,0"
    lay_out(
        tmp_path,
        {"IMAGES/20051020_1_0100_PP.png": "", "IMAGES/IM1.JPG": "", "messidor_data.csv": table},
    )
    dataset = read_data(tmp_path)
    assert [e.labels["severe"] for e in dataset.examples] == [1]
    assert [reason for _, reason in dataset.left_out] == ["no label"]


def test_messidor_is_corrected_and_never_icdr(tmp_path, clinic):
    names = ["20051020_63045_0100_PP.tif", "20051019_38557_0100_PP.tif"]
    lay_out(tmp_path, {f"Base11/{name}": "" for name in names})
    book = openpyxl.Workbook()
    book.active.append(
        ["Image name", "Ophthalmologic department", "Retinopathy grade", "Risk of macular edema "]
    )
    for name in names:
        book.active.append([name, "Brest", 3, 0])
    book.save(tmp_path / "Annotation_Base11.xlsx")
    corrected, other = read_data(tmp_path).examples
    assert (target(corrected.labels, "dr"), target(other.labels, "dr")) == (0, 1)
    assert target(other.labels, "severe") == UNKNOWN
    with pytest.raises(InputError, match="don't follow"):
        common_labels(read_data([tmp_path, clinic]), None)

    lay_out(tmp_path, {"retyped.csv": f"image,grade\n{names[1]},3"})
    assert "severe" not in read_data(tmp_path / "retyped.csv").examples[0].labels


def test_e_ophtha(tmp_path):
    files = ["MA/E1/A.JPG", "Annotation_MA/E1/A.png", "healthy/E2/B.jpg"]
    diseased, healthy = read_data(lay_out(tmp_path, dict.fromkeys(files, ""))).examples
    assert (diseased.labels, diseased.masks["microaneurysms"].name) == ({"dr": 1}, "A.png")
    assert (healthy.labels, healthy.masks, healthy.patient) == (
        {"dr": 0},
        {"microaneurysms": None},
        "E2",
    )


def test_folders_named_by_grade(tmp_path):
    files = ["test/No_DR/7_left.png", "train/2/1/b.png", "train/2/._b.png"]
    assert described(lay_out(tmp_path, dict.fromkeys(files, ""))) == [
        ("7_left.png", 0, "7", "left", "test"),
        ("b.png", 2, "", "", "train"),
    ]


def test_real_idrid(real_data):
    examples = read_data(real_data / "idrid").examples
    counts = Counter((e.split, bool(e.masks)) for e in examples)
    assert counts == {("train", False): 353, ("test", False): 103, ("test", True): 54}
    assert all(("Testing" in str(e.path)) == (e.split == "test") for e in examples if e.labels)
    assert (
        set(pd.read_csv(real_data / "idrid-training-exclusions.csv")["image"])
        == idrid.HELD_OUT_TWINS
    )


def test_real_odir_keywords(real_data, tmp_path):
    shutil.copy(real_data / "label-files/odir/full_df.csv", tmp_path)
    (tmp_path / "preprocessed_images").symlink_to(real_data / "odir/images")
    assert sorted(described(tmp_path)) == sorted(described(real_data / "odir"))


@pytest.mark.parametrize(
    ("table", "column", "pattern"),
    [
        ("eyepacs/trainLabels.csv", "image", "train/{}.jpeg"),
        ("aptos/train.csv", "id_code", "train_images/{}.png"),
        ("messidor2/messidor_data.csv", "id_code", "IMAGES/{}"),
        ("deepdrid/regular-fundus-training.EXCERPT.csv", "image_id", "Images/1/{}.jpg"),
    ],
)
def test_real_label_files(real_data, tmp_path, table, column, pattern):
    rows = pd.read_csv(shutil.copy(real_data / "label-files" / table, tmp_path), dtype=str)
    lay_out(tmp_path, {pattern.format(name): "" for name in rows[column][:12]})
    dataset = read_data(tmp_path)
    assert (len(dataset.examples), len(dataset.left_out)) == (12, len(rows) - 12)
