import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundus_tf.datasets.layouts import read_data
from fundus_tf.labels.labels import ICDR_LABELS, at_least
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


def read(folder, text, name="labels.csv", **options):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_data(folder / name, **options)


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
        *((str(folder / f"images/eye.{n}.jpg"), "in no label table") for n in range(2, 6)),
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
        ('image,grade\n"eye.0,2\neye.1,1', "line 2: a quotation mark"),
        ('image,grade,notes\neye.0,1,ok\neye.1,2,"dense\neye.2,0,ok\n', "line 3: a quotation"),
        ('image,grade,notes\neye.0,1,"dense\neye.1,2,\neye.2,0,6"\neye.3,0,', "line 2: a quot"),
        ('image,grade\n"eye.0,1\n"eye.1,2\neye.2,0', "line 2: a quotation"),
        pytest.param(
            'image,grade,a\n\neye.0,1,"' + "\neye.1,1," * 20_000, "line 3: a q", id="long"
        ),
        ("image,grade,dr\neye.0,2,0", "row 2: dr is 0, which contradicts"),
        ("image,grade,dr\neye.0,0,yes", "row 2: dr is yes, which contradicts"),
        ("image,DR stage,dme\neye.0,1,1", '--grade-column "DR stage"'),
        ("image,reader,dme\neye.0,0,1\neye.1,0,1\neye.2,3,0", '--grade-column "reader"'),
        ("image,retinopathy,dme\neye.0,R2,1", '--grade-column "retinopathy"'),
        ("image,gradable\neye.0,1", "no label column"),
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


def test_a_note_may_span_lines(folder):
    text = 'image,grade,notes\neye.0,1,"seen twice\r\nglaucoma, mild"\neye.1,2,a 6" print'
    assert grades(read(folder, text)) == [("eye.0.jpg", 1), ("eye.1.jpg", 2)]


@given(st.lists(st.tuples(*[st.sampled_from(["ok", '"ok', 'ok"', '"ok"', ""])] * 2), max_size=6))
def test_stray_quotes_never_cost_a_row(folder, notes):
    rows = [f"{first},eye.{n},1,{last}" for n, (first, last) in enumerate(notes)]
    try:
        dataset = read(folder, "\n".join(["by,image,grade,notes", *rows]))
    except InputError:
        assert not notes or any(note.count('"') == 1 for pair in notes for note in pair)
    else:
        assert len(dataset.examples) + len(missing_in(dataset)) == len(notes)


def missing_in(dataset):
    return [which for which, why in dataset.left_out if why == "image not found"]


def test_flags_beside_the_grade_and_unknown_cells(folder, capsys):
    rows = ["eye.0,2,1,0,good,1,3", "eye.1,0,,,,,0", "eye.2,,1,,,1,0", "eye.3,,,1,,1,0"]
    rows += ["eye.4,,,,,1,0", "eye.5,3,1,1,,0,0"]
    dataset = read(folder, "\n".join(["image,grade,dr,DME,quality,gradable,Scars", *rows]))
    assert [e.labels for e in dataset.examples] == [
        {**at_least(ICDR_LABELS, 2), "dme": 0},
        at_least(ICDR_LABELS, 0),
        {"dr": 1},
        {"dme": 1},
    ]
    assert [why for _, why in dataset.left_out] == ["no label", "marked ungradable"]
    assert capsys.readouterr().err == "Columns that are not read: quality, Scars.\n"


@pytest.mark.parametrize("cell", ["U", "u", "Ungradable"])
def test_an_ungradable_photograph_is_kept_apart(folder, cell):
    dataset = read(folder, f"image,grade\neye.0,1\neye.1,{cell}")
    assert grades(dataset) == [("eye.0.jpg", 1)]
    assert [e.path.name for e in dataset.ungradable] == ["eye.1.jpg"]
    assert dataset.left_out[0] == ("labels.csv, row 3 (eye.1)", "marked ungradable")


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"grade_column": "dr_stage"}, {**at_least(ICDR_LABELS, 3), "dme": 0}),
        ({"grade_column": "none"}, {"dme": 0}),
        ({"labels": ["dme"]}, {"dme": 0}),
        ({"labels": ["gradable"]}, {"dme": 0, "gradable": 1}),
    ],
)
def test_options_decide_which_columns_are_labels(folder, options, labels):
    dataset = read(folder, "image,DR stage,dme,gradable\neye.0,3,0,1", **options)
    assert dataset.examples[0].labels == labels


def test_a_misspelt_grade_column_is_an_error(folder):
    with pytest.raises(InputError, match="has a column 'stgae'"):
        read(folder, "image,grade,stage\neye.0,1,2", grade_column="stgae")


@pytest.mark.parametrize(
    ("name", "trusted", "split"),
    [
        ("blood test results.csv", None, ""),
        ("test_labels_2024.csv", None, "test"),
        ("clinic_train.csv", None, "train"),
        ("clinic_test.csv", True, "test"),
        ("test.csv", False, ""),
    ],
)
def test_a_split_from_the_tables_name(folder, name, trusted, split):
    dataset = read(folder, "image,grade\neye.0,1", name, split_from_name=trusted)
    assert dataset.examples[0].split == split


def test_a_name_that_may_be_a_split_is_not_guessed(folder):
    with pytest.raises(InputError, match="--split-from-name"):
        read(folder, "image,grade\neye.0,1", "eye test.csv")


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("clinicA/2024/im1", True),
        ("2024/IM1.jpg", True),
        ("./clinicA/../clinicA/2024/IM1", True),
        ("D:\\old\\clinicA\\2024\\IM1.jpg", True),
        ("/old/clinicA/2024/IM1.jpg", True),
        ("clinicB/2024/IM1.jpg", False),
        ("clinicA/IM1.jpg", False),
        ("other/IM1.jpg", False),
        ("2024/clinicA/IM1.jpg", False),
        ("D:\\old\\clinicB\\2024\\IM1.jpg", False),
    ],
)
def test_a_path_never_matches_another_folders_file(tmp_path, written, found):
    (tmp_path / "clinicA/2024").mkdir(parents=True)
    for name in ("clinicA/2024/IM1.jpg", "other.jpg"):
        (tmp_path / name).touch()
    dataset = read(tmp_path, f"image,grade\nother.jpg,0\n{written},1")
    assert (len(dataset.examples), len(missing_in(dataset))) == (1 + found, 1 - found)


def test_a_runs_split_reads_back_whole(folder):
    rows = [f"{folder}/images/eye.0.jpg,,1,0,007,left,train,a", "eye.1,4,1,,8,,validation,b"]
    dataset = read(folder, "\n".join(["image,icdr_grade,dr,dme,patient,eye,split,source", *rows]))
    assert [(e.labels, e.patient, e.eye, e.split, e.source) for e in dataset.examples] == [
        ({"dr": 1, "dme": 0}, "007", "left", "train", "a"),
        (at_least(ICDR_LABELS, 4), "8", "", "validation", "b"),
    ]
    only_flags = read(folder, "image,icdr_grade,dr,glaucoma\neye.0,,,1")
    assert only_flags.examples[0].labels == {"glaucoma": 1}
