import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundus_tf.datasets.layouts import read_data
from fundus_tf.utils.errors import InputError

SPELLINGS = [
    ["0", "0.0", "No DR", "no_dr", "No apparent retinopathy", "normal"],
    ["1", "1.0", "Mild", "mild NPDR", " 1 "],
    ["2", "2.00", "MODERATE", "2 - Moderate", "moderate non-proliferative DR"],
    ["3", "Severe", "Grade 3", "severe NPDR"],
    ["4", "PDR", "Proliferate_DR", "proliferative diabetic retinopathy"],
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    (folder / "images").mkdir()
    for number in range(6):
        (folder / "images" / f"eye.{number}.jpg").touch()
    return folder


def read(folder, text, name="labels.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_data(folder / name)


def grades(dataset):
    return [(example.path.name, sum(example.labels.values())) for example in dataset.examples]


@given(data=st.data(), truth=st.lists(st.integers(0, 4), min_size=1, max_size=6))
def test_any_way_of_saving_gives_the_same_examples(folder, data, truth):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    separator, quote, order = pick(",", ";", "\t"), pick("", '"'), pick(1, -1)
    rows = [[pick("image", "Image Name", "FILENAME"), pick("grade", "Level", " DR_grade")]]
    for n, grade in enumerate(truth):
        name = pick(
            "eye.{}.jpg",
            "eye.{}",
            "EYE.{}.JPG",
            "images\\eye.{}.jpg",
            "C:\\old\\images\\eye.{}.jpg",
        )
        rows.append([name.format(n), pick(*SPELLINGS[grade])])
    lines = [pick("", "Screening 2024", "sep=;")]
    for row in rows:
        lines.append(
            separator.join(quote + cell + quote for cell in row[::order]) + pick("", separator * 3)
        )
        lines += pick([], [""], [separator])
    text = pick("", "\ufeff") + pick("\n", "\r\n", "\r").join(lines)
    assert grades(read(folder, text)) == [(f"eye.{n}.jpg", grade) for n, grade in enumerate(truth)]


def test_a_workbook_with_a_title(folder):
    book = openpyxl.Workbook()
    for row in (
        ["Clinic"],
        [],
        ["Image", "Grade", "Patient ID", "Eye", "Split"],
        ["eye.1", 2.0, 7, "OD", "Val"],
    ):
        book.active.append(row)
    book.save(folder / "labels.xlsx")
    (example,) = read_data(folder / "labels.xlsx").examples
    assert (example.labels["moderate"], example.labels["severe"]) == (1, 0)
    assert (example.patient, example.eye, example.split) == ("7", "right", "validation")


def test_several_label_columns(folder):
    dataset = read(folder, "image,age,Glaucoma,Macular edema\neye.0,61,1,no\neye.1,47,0.0,YES")
    assert [e.labels for e in dataset.examples] == [
        {"glaucoma": 1, "macular_edema": 0},
        {"glaucoma": 0, "macular_edema": 1},
    ]


def test_missing_images_and_labels_are_listed(folder):
    assert read(folder, "image,grade\neye.0,1\nlost,2\neye.1,").left_out == [
        ("labels.csv, row 3 (lost)", "image not found"),
        ("labels.csv, row 4 (eye.1)", "no label"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"image;grade\n\neye.0;{bad}", "row 3: .* is not a grade")
            for bad in ("5", "-1", "2.5", "2,5", "1-2", "2?", "1 severe", "NPDR", "10")
        ),
        ("image,grade\neye.0,1\neye.0.jpg,2", "row 3: .* also in row 2"),
        ("image,grade\neye.0,2,0", "row 2: more cells"),
        ('image,grade\n"eye.0,2\neye.1,1', "row 2: a quotation mark"),
        ("image,grade,eye\neye.0,1,both", "row 2: expected an eye"),
        ("image,a\neye.0,1\neye.1,0\neye.2,O", "row 4: expected 0 or 1"),
        ("image,mild,moderate\neye.0,0,1", "row 2: .*at least"),
        ("image,grade,level\neye.0,1,2", "both 'grade' and 'level'"),
        ("eye.0,1\neye.1,2", "no header"),
        ("image,grade\n\xe9,1".encode("cp1252"), "row 2: not UTF-8"),
    ],
)
def test_what_is_unclear_gets_a_message(folder, text, message):
    with pytest.raises(InputError, match=message):
        read(folder, text)


def test_a_name_that_fits_two_files_is_not_guessed(tmp_path):
    for visit in "ab":
        (tmp_path / visit).mkdir()
        (tmp_path / visit / "eye.jpg").touch()
    with pytest.raises(InputError, match=r"row 2: 'eye\.jpg' could be"):
        read(tmp_path, "image,grade\neye.jpg,1")
    assert read(tmp_path, "image,grade\nB\\eye,1").examples[0].path.parent.name == "b"
