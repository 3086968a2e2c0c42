import shutil
from collections import Counter

import openpyxl
import pandas as pd
import pytest

from fundus_tf.datasets import idrid
from fundus_tf.datasets.layouts import read_data
from fundus_tf.datasets.splits import assign_splits
from fundus_tf.labels.labels import ICDR_LABELS, UNKNOWN, Labels, target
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
    assert [reason for _, reason in dataset.left_out] == ["marked ungradable"]


def test_messidor_is_corrected_and_never_icdr(tmp_path):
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


def test_retfounds_folders(tmp_path):
    names = ["anodr", "bmilddr", "cmoderatedr", "dseveredr", "eproliferativedr"]
    lay_out(tmp_path, {f"val/{name}/a.png": "" for name in names})
    assert described(tmp_path) == [("a.png", n, "", "", "validation") for n in range(5)]


def test_folders_0_and_1_need_a_meaning(tmp_path):
    lay_out(tmp_path, {"0/a.png": "", "1/b.png": ""})
    with pytest.raises(InputError, match="--folder-label"):
        read_data(tmp_path)
    assert read_data(tmp_path, folder_label="dr").examples[1].labels == {"dr": 1}
    assert read_data(tmp_path, folder_label="grade").examples[1].labels["moderate"] == 0


def test_every_file_in_grade_folders_is_accounted_for(tmp_path):
    files = ["0/IM0001", "2/1.2.840.10008.5", "2/a.heic", "2/DICOMDIR", "ungradable/b.png", "c.png"]
    dataset = read_data(lay_out(tmp_path, dict.fromkeys(files, "")))
    assert [e.path.name for e in dataset.examples] == ["IM0001", "1.2.840.10008.5"]
    assert sorted(dataset.left_out) == [
        (str(tmp_path / "2/a.heic"), "not a supported kind of picture"),
        (str(tmp_path / "c.png"), "no label"),
        (str(tmp_path / "ungradable/b.png"), "marked ungradable"),
    ]


def test_tables_share_a_folder_of_dicom_files(tmp_path):
    files = dict.fromkeys(["x/1.2.3", "x/1.2.4", "x/y/IM5"], "")
    files |= {"a.csv": "image,grade\n1.2.3,1", "b.csv": "image,dme\n1.2.4,1"}
    lay_out(tmp_path, files)
    for data in (tmp_path, [tmp_path / "a.csv", tmp_path / "b.csv"]):
        dataset = read_data(data)
        assert [e.path.name for e in dataset.examples] == ["1.2.3", "1.2.4"]
        assert dataset.left_out == [(str(tmp_path / "x/y/IM5"), "in no label table")]


def test_two_tables_may_add_to_each_other_but_not_disagree(tmp_path):
    lay_out(tmp_path, {"1.png": "", "a.csv": "image,grade\n1,4", "b.csv": "image,dme\n1,1"})
    assert described(tmp_path) == [("1.png", 5, "", "", "")]
    with pytest.raises(InputError, match="Two tables"):
        read_data(lay_out(tmp_path, {"c.csv": "image,dr\n1,0"}))


@pytest.mark.parametrize(("patient", "split"), [("7", "train"), ("MRN7", None)])
def test_named_sources_count_their_own_patients(tmp_path, patient, split):
    table = f"image,grade,source,patient,split\n1,0,a,{patient},test\n2,0,b,{patient},train"
    lay_out(tmp_path, {"1.png": "", "2.png": "", "labels.csv": table})
    assert assign_splits(read_data(tmp_path).examples, [], 0.2, 0) == ["test", split]


def test_real_faulty_tables(real_data, tmp_path):
    (tmp_path / "images").symlink_to(
        real_data / "idrid/B. Disease Grading/1. Original Images/a. Training Set"
    )

    def read(name, **options):
        return read_data(shutil.copy(real_data / f"faults/tables/{name}.csv", tmp_path), **options)

    with pytest.raises(InputError, match="line 3"):
        read("unclosed-quote")
    with pytest.raises(InputError, match='--grade-column "DR stage"'):
        read("unknown-grade-column")
    staged = read("unknown-grade-column", grade_column="DR stage")
    assert Labels.stated_in(e.labels for e in staged.examples) == ICDR_LABELS
    both = read("grade-and-oedema")
    assert Labels.stated_in(e.labels for e in both.examples) == (*ICDR_LABELS, "dme")
    assert [e.path.stem for e in read("ungradable-cell").ungradable] == ["IDRiD_002", "IDRiD_003"]
