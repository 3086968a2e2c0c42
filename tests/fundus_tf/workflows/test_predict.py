import json
import os
import re
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest

from fundus_tf.datasets.owners import owner_by_name
from fundus_tf.images.files import find_inputs
from fundus_tf.inference.table import Graded, eyes_table, predictions_table
from fundus_tf.report import pages
from fundus_tf.utils.errors import InputError, Refused
from fundus_tf.utils.run_folder import claimed
from fundus_tf.workflows.explain import explain
from fundus_tf.workflows.predict import predict
from tests.forms import dicom
from tests.pictures import retina, save, tiny_explain, tiny_eyewes
from tests.spots import MODERATE, SEVERE, spot_explain, spot_eyewes, spotted


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "in"
    save(folder / "7_left.jpg", retina())
    save(folder / "7_left_2.png", retina()[::-1])
    save(folder / "sub" / "wide.jpg", np.pad(retina(), ((0, 0), (800, 0), (0, 0))))
    (folder / "=1+1.jpg").write_bytes(b"broken")
    (folder / "notes.txt").touch()
    return folder


@pytest.mark.parametrize(
    ("build", "header"),
    [
        (tiny_explain, "image,status,grade,p_mild,p_moderate,p_severe,p_pdr,borderline"),
        (tiny_eyewes, "image,status,dr,p_dr,borderline"),
        (lambda: tiny_explain(image_labels=["a", "b"]), "image,status,a,b,p_a,p_b,borderline"),
    ],
)
def test_every_file_gets_a_row_and_a_refused_one_no_results(folder, tmp_path, build, header):
    explain(build(), find_inputs(folder), tmp_path / "out")
    lines = (tmp_path / "out/predictions.csv").read_text().splitlines()
    assert lines[0] == f"{header},quality"
    assert [line.split(",")[0] for line in lines[1:]] == [
        "7_left.jpg",
        "7_left_2.png",
        "'=1+1.jpg",
        "sub/wide.jpg",
    ]
    assert re.fullmatch(r"7_left.jpg,ok,\d,.*\d", lines[1])
    assert re.fullmatch(r".*,damaged file or unsupported format,+", lines[3])
    lesions = cv2.imread(tmp_path / "out/maps/sub/wide.jpg.png", cv2.IMREAD_UNCHANGED)
    assert (lesions.dtype, lesions.shape) == (np.uint16, (384, 1024))
    assert lesions[:, :600].max() == 0 < lesions[192, 830]


def test_an_eye_takes_the_worst_of_its_photographs(folder, tmp_path):
    table = predict(tiny_eyewes(), find_inputs(folder), tmp_path / "out", per_eye=True)
    eyes = pd.read_csv(tmp_path / "out/eyes.csv")
    assert eyes.loc[0, ["patient", "eye", "photographs"]].tolist() == ["7", "left", 2]
    assert eyes.loc[0, "p_dr"] == pytest.approx(table["p_dr"][:2].max(), abs=1e-6)
    assert eyes.loc[1, ["dr", "p_dr"]].isna().all()


def test_results_are_replaced_only_by_the_same_run_or_on_request(folder):
    model, out = tiny_explain(), folder / "results"
    for _ in range(2):
        assert len(explain(model, find_inputs(folder), out)) == 4
    with pytest.raises(InputError, match="other model"):
        predict(tiny_explain(), find_inputs(folder), out)
    with pytest.raises(InputError, match="other photographs"):
        predict(model, find_inputs(folder / "sub"), out)
    predict(model, find_inputs(folder / "sub"), out, overwrite=True)
    assert not (out / "report.html").exists()


def test_a_users_own_files_and_a_busy_folder_are_left_alone(folder, tmp_path):
    inputs = find_inputs(folder)
    save(folder / "maps/7_left.jpg.png", retina())
    with pytest.raises(InputError, match="not from this run"):
        explain(tiny_explain(), inputs, folder, overwrite=True)
    with claimed(tmp_path / "busy", {}, []), pytest.raises(InputError, match="Another run"):
        predict(tiny_explain(), inputs, tmp_path / "busy")


def test_a_name_that_is_not_unicode_is_still_graded(folder, tmp_path):
    shutil.copy(folder / "7_left.jpg", os.fsencode(folder / "sub") + b"/caf\xe9.jpg")
    table = explain(tiny_explain(), find_inputs(folder / "sub"), tmp_path / "out")
    assert table["status"].tolist() == ["ok", "ok"]


def test_python_refuses_too(folder):
    with pytest.raises(Refused, match="damaged"):
        tiny_explain().explain(folder / "=1+1.jpg")


def test_broken_weights_give_no_grade(folder):
    model = tiny_explain()
    model.rule.bias.assign([np.nan] * 4)
    with pytest.raises(InputError, match="not finite"):
        model.grade(folder)


def test_an_eye_with_a_refused_photograph_is_never_cleared():
    settings = tiny_explain().settings
    healthy, mild = Graded(np.float32([0.1] * 4)), Graded(np.float32([0.9, 0.1, 0.1, 0.1]))
    outcomes = {
        "P900_OS_macula.jpg": healthy,
        "P900_OS_disc.jpg": Graded(None, status="too dark"),
        "a/0736_OI_f_1.jpg": mild,
        "a/0736_OI_f_2.jpg": Graded(None, status="too dark"),
        "b/0736_OI_f_1.jpg": healthy,
        "left_or_right.jpg_OS_OD.jpg": healthy,
    }
    table = predictions_table([*outcomes], [*outcomes.values()], settings)
    eyes = eyes_table(table, list(map(owner_by_name, outcomes)), settings)
    columns = ["folder", "patient", "eye", "photographs", "refused", "grade"]
    assert eyes[columns].fillna(-1).to_numpy().tolist() == [
        ["", "P900", "left", 2, 1, -1],
        ["a", "0736", "left", 2, 1, 1],
        ["b", "0736", "left", 1, 0, 0],
        ["", "left_or_right.jpg_OS_OD.jpg", "", 1, 0, 0],
    ]
    assert eyes["p_mild"].isna().tolist() == [True, False, False, False]


def test_odd_names_get_a_row_and_a_map_each(tmp_path, capsys):
    names = ["a\nb.png", "a\rb.png", "x" * 249 + "1.png", "x" * 249 + "2.png"]
    for name in names:
        shutil.copy(save(tmp_path / "eye.png", retina()), tmp_path / name)
    explain(tiny_eyewes(), find_inputs([tmp_path / n for n in names]), tmp_path / "out", True)
    assert pd.read_csv(tmp_path / "out/predictions.csv")["image"].tolist() == names
    assert len(list((tmp_path / "out/maps").iterdir())) == 4
    assert "4 of 4 photographs could not be placed" in capsys.readouterr().err


@pytest.mark.parametrize("version", [1, 2])
def test_overwriting_deletes_only_our_files(folder, tmp_path, monkeypatch, version):
    monkeypatch.setattr(pages, "EMBEDDED_BYTES", 0)
    model, out = tiny_eyewes(), tmp_path / "out"
    explain(model, find_inputs(folder), out)
    if version == 1:  # which had further pages, and no findings
        shutil.rmtree(out / "report")
        (out / "findings.csv").unlink()
        (out / "report").mkdir()
        for name in ("report.html", "report/3.html"):
            (out / name).write_text("<!doctype html><title>EyeWeS report</title>")
        run = json.loads((out / "run.json").read_text())
        del run["files"]
        (out / "run.json").write_text(json.dumps(run | {"format_version": 1}))
    mine = {"eyes.csv", "gallery.html", "maps/drawn.jpg.png", "report/9.html", "report/notes.txt"}
    for name in mine:
        (out / name).write_text("mine")
    assert set(find_inputs(out)) == {"maps/drawn.jpg.png"}
    with pytest.raises(InputError, match=r"eyes\.csv is not from this run"):
        predict(model, find_inputs(folder), out, per_eye=True, overwrite=True)
    assert len(list((out / "report").iterdir())) > 2

    predict(model, find_inputs(folder / "sub"), out, overwrite=True)
    left = {path.relative_to(out).as_posix() for path in out.rglob("[!.]*")}
    assert left == {*mine, "maps", "report", "predictions.csv", "run.json"}


def test_a_manifest_decides_who_is_who_and_a_lost_file_clears_nobody(tmp_path, capsys):
    for name, colour in {"a": SEVERE, "sub/b": None, "c": None, "d": None}.items():
        save(tmp_path / f"in/{name}.png", spotted(colour))
    rows = ["image;patient;eye", "a.png;=1+1;L", "b.png;=1+1;R", "c.png;007;L", "gone.png;007;R"]
    (manifest := tmp_path / "manifest.csv").write_text("\n".join([*rows, "other.png;8;L"]))
    arguments = spot_explain(), find_inputs(tmp_path / "in"), tmp_path / "out"
    predict(*arguments, manifest=manifest)
    patients = pd.read_csv(tmp_path / "out/patients.csv")
    assert patients[["patient", "decision", "photographs"]].to_numpy().tolist() == [
        ["'=1+1", "urgent", 2],
        ["007", "retake", 2],
        ["d.png", "routine", 1],
    ]
    assert len(pd.read_csv(tmp_path / "out/eyes.csv")) == 5
    summary = capsys.readouterr().err
    assert "1 urgent, 0 refer, 1 retake, 1 routine" in summary
    assert "1 of 5 photographs could not be placed" in summary and "other.png" in summary
    manifest.write_text("\n".join(rows[:3]))
    with pytest.raises(InputError, match="other manifest"):
        predict(*arguments, manifest=manifest)


@pytest.mark.parametrize("per_eye", [False, True])
def test_a_dicom_id_is_written_only_on_request_and_a_name_never(tmp_path, per_eye):
    (tmp_path / "IM1").write_bytes(dicom(PatientID="ID-4711", ImageLaterality="L"))
    explain(spot_eyewes(), find_inputs(tmp_path / "IM1"), tmp_path / "out", per_eye)
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").glob("*.*"))
    assert (b"ID-4711" in written, b"Secret^" in written) == (per_eye, False)


@pytest.mark.parametrize("build", [spot_explain, spot_eyewes])
def test_findings_are_in_pixels_of_the_photograph(build, tmp_path):
    model, wide = build(), np.pad(spotted(MODERATE, 900), ((0, 0), (300, 0), (0, 0)))
    save(tmp_path / "in/healthy.png", spotted())
    file = save(tmp_path / "in/wide.png", wide)
    explain(model, find_inputs(tmp_path / "in"), tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/findings.csv")
    ((image, lesion, x, y, area, probability),) = table.to_numpy()
    assert (image, lesion) == ("wide.png", model.settings.keywords[0])
    assert (x, y, probability) == pytest.approx((300 + 540, 360, 1), rel=0.03)
    assert area == pytest.approx(np.pi * 30**2, rel=0.5)
    pd.testing.assert_frame_equal(model.explain(file).findings, table, check_dtype=False)
    assert list(model.explain(spotted()).findings) == list(table)
