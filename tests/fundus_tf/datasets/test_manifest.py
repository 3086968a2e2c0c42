import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundus_tf.datasets.manifest import Manifest, read_manifest
from fundus_tf.datasets.owners import Owner, find_owners
from fundus_tf.images.files import find_inputs
from fundus_tf.utils.errors import InputError
from tests.forms import dicom

ROWS = [["image", "patient", "eye"], ["a.jpg", "007", "left"], ["sub/b.jpg", "7", "right"]]
LISTED = {"a.jpg": ("007", "left"), "sub/b.jpg": ("7", "right")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    (folder / "photographs/sub").mkdir(parents=True)
    for name in (*LISTED, "c.jpg", "sub/c.jpg"):
        (folder / "photographs" / name).touch()
    return folder


def read(folder, text):
    (folder / "manifest.csv").write_bytes(text.encode())
    return read_manifest(folder / "manifest.csv", find_inputs(folder / "photographs"))


@given(
    separator=st.sampled_from(",;\t"),
    start=st.sampled_from(["", "\ufeff", "Clinic list\n\n"]),
    end=st.sampled_from(["\n", "\r\n"]),
    header=st.sampled_from([ROWS[0], ["File name", "Patient ID", " LATERALITY "]]),
    image=st.sampled_from(
        ["sub/b.jpg", "B.JPG", "b", "photographs\\sub\\b.jpg", "D:\\x\\sub\\b.jpg"]
    ),
    eye=st.sampled_from(["right", "R", "OD", " Right "]),
    order=st.permutations(range(3)),
)
def test_a_manifest_reads_the_same_however_it_was_saved(
    folder, separator, start, end, header, image, eye, order
):
    rows, text = [header, ROWS[1], [image, "7", eye]], io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        [row[n] for n in order] for row in rows
    )
    assert read(folder, start + text.getvalue()) == Manifest(LISTED)


@given(st.text('abc.jp,;"\n/\\\0 7', max_size=30))
def test_any_text_gives_a_manifest_or_a_plain_error(folder, text):
    try:
        manifest = read(folder, f"image,patient\na.jpg,7\n{text}")
    except InputError as error:
        assert "manifest.csv" in str(error)
    else:
        assert manifest.listed["a.jpg"] == ("7", "")


def test_a_workbook_keeps_text_ids_and_whole_numbers(folder):
    book = openpyxl.Workbook()
    for row in (*ROWS[:2], ["sub/b.jpg", 7, "right"]):
        book.active.append(row)
    book.save(folder / "manifest.xlsx")
    inputs = find_inputs(folder / "photographs")
    assert read_manifest(folder / "manifest.xlsx", inputs).listed == LISTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,name\na.jpg,x", 'no "patient" column'),
        ("patient,eye\n1,left", "no header row with image"),
        ("image,patient,eye\na.jpg,1,both", "row 2: expected an eye"),
        ("image,patient\na.jpg,1\nA.jpg,2", "row 3: A.jpg is also in row 2"),
        ("image,patient\na.jpg,1.23457E+11", "rounded number"),
        ("image,patient\nother.jpg,1", "lists none of the photographs"),
        ("image,patient,patient id\na.jpg,1,2", "could be the patient"),
    ],
)
def test_a_mistake_is_named(folder, text, cause):
    with pytest.raises(InputError, match=cause):
        read(folder, text)


def test_rows_without_a_photograph_are_accounted_for(folder):
    manifest = read(folder, "image,patient\na.jpg,P1\n../../gone.jpg,p1\nelse.jpg,P2")
    assert (list(manifest.lost), manifest.unused) == (["gone.jpg"], ["else.jpg"])
    assert manifest.listed["gone.jpg"] == ("P1", "")


def test_the_manifest_comes_before_dicom_and_dicom_before_the_name(tmp_path):
    files = {
        "1_left.dcm": dicom(PatientID="tagged", ImageLaterality="R"),
        "2_left.dcm": dicom(PatientID="007 ", Laterality="R", bare=True),
        "3_left.dcm": dicom(PatientID="Anonymous"),
        "4_left.dcm": dicom()[:140],
        "5.jpg": b"",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert find_owners(find_inputs(tmp_path), Manifest({"1_left.dcm": ("listed", "")})) == [
        Owner("listed", "right"),
        Owner("007", "right"),
        Owner("3", "left"),
        Owner("4", "left"),
        Owner("5.jpg", "", is_placed=False),
    ]
