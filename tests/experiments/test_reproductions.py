"""The papers' protocols on miniature copies of their data sets, with tiny networks."""

import json
import re
from collections import Counter
from dataclasses import replace

import cv2
import keras
import numpy as np
import openpyxl
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import explain_tf.model
import eyewes_tf.model
from experiments.__main__ import REPRODUCTIONS, main
from experiments.baselines import crf
from experiments.study import process, schedule
from experiments.study.data import Role, read_downloads
from experiments.study.runs import candidates
from experiments.study.scales import PAPER, SHORT, SMALL, Kind
from experiments.study.study import Study
from eyewes_tf.cuts import DEFAULT_CUTS
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.splits import assign_splits
from tests.pictures import other_eye, save, tiny_backbone, tiny_networks

TINY = ["epochs=1", "image_size=32", "batch_size=4", "timings=3", "alpha=0.1", "beta=0.1"]


def invoke(*arguments, settings=()):
    app = typer.Typer()
    app.command()(main)
    options = [part for setting in settings for part in ("--set", setting)]
    return CliRunner().invoke(app, [*map(str, arguments), *options], catch_exceptions=False)


@pytest.fixture(scope="module", autouse=True)
def _tiny_networks():
    def application(name, size, weights):
        network = tiny_backbone(size)
        network.name, network.get_layer("first").name = name, DEFAULT_CUTS[name]
        return network, {}

    with pytest.MonkeyPatch.context() as patch:
        # A new process would not have the tiny networks; test_schedule.py starts real ones.
        patch.setattr(process, "in_own_process", lambda function, *given, **_: function(*given))
        patch.setattr(eyewes_tf.model, "application", application)
        patch.setattr(
            explain_tf.model, "encoder_and_decoder", lambda _, m, size, *__: tiny_networks(size, m)
        )
        yield


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("downloads"), iter(range(1000))

    def photograph(name):
        save(root / name, other_eye(next(numbers)))

    def mask(name, x):
        save(root / name, cv2.circle(np.zeros((200, 200, 3), "uint8"), (x, 100), 9, (255,) * 3, -1))

    def table(name, header, rows):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("\n".join([header, *rows]))

    for folder, name, patients in (
        ("train", "trainLabels.csv", range(30)),
        ("test", "retinopathy_solution.csv", range(30, 35)),
    ):
        for n in patients:
            photograph(f"eyepacs/{folder}/{n}_left.jpeg")
        table(f"eyepacs/{name}", "image,level", [f"{n}_left,{n % 5}" for n in patients])

    save(root / "eyepacs/test/34_left.jpeg", cv2.blur(other_eye(999), (31, 31)))  # it is refused

    for part, title, count in (("a", "Training", 15), ("b", "Testing", 5)):
        grading, names = "idrid/B. Disease Grading", [f"IDRiD_{400 + n}" for n in range(count)]
        for name in names:
            photograph(f"{grading}/1. Original Images/{part}. {title} Set/{name}.jpg")
        rows = [f"{name},{n % 5}" for n, name in enumerate(names)]
        labels = f"{grading}/2. Groundtruths/{part}. IDRiD_Disease Grading_{title} Labels.csv"
        table(labels, "Image name,Retinopathy grade", rows)
    for name in ("IDRiD_01", "IDRiD_30", "IDRiD_54"):
        photograph(f"idrid/A. Segmentation/1. Original Images/a. Training Set/{name}.jpg")
        for x, code in ((70, "HE"), (130, "EX")):
            mask(f"idrid/A. Segmentation/2. All/a. Training Set/{code}/{name}_{code}.tif", x)

    valid = "DeepDRiD/regular-fundus-validation"
    rows = [f"{n // 2},{n // 2}_l{n % 2},{n // 2}," for n in range(10)]
    for n in range(10):
        photograph(f"{valid}/Images/{n // 2}/{n // 2}_l{n % 2}.jpg")
    header = "patient_id,image_id,left_eye_DR_Level,right_eye_DR_Level"
    table(f"{valid}/regular-fundus-validation.csv", header, rows)

    book = openpyxl.Workbook()
    book.active.append(["Image name", "Ophthalmologic department", "Retinopathy grade"])
    for n in range(25):
        photograph(f"messidor/Base11/20051019_{n}_0100_PP.tif")
        book.active.append([f"20051019_{n}_0100_PP.tif", "Brest", (0, 1, 0, 3)[n % 4]])
    book.save(root / "messidor/Annotation_Base11.xlsx")

    for n in range(2):
        photograph(f"e_optha_MA/healthy/H{n}/B{n}.jpg")
        photograph(f"e_optha_MA/MA/E{n}/A{n}.JPG")
        mask(f"e_optha_MA/Annotation_MA/E{n}/A{n}.png", 80)
    return root


@pytest.fixture(scope="module")
def paper(downloads, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    arguments = ("--scale", "paper", "--data", downloads, "--out", out)
    settings = (*TINY, "backbones=efficientnetb1", "pixel_labels=[3,6]", "micro_batch_size=2")

    def run(name, *options):
        done = invoke(name, *arguments, *options, settings=settings)
        assert done.exit_code == 0, done.stderr
        return done.stdout

    assert run("all").startswith(f"To train: {12 + crf.is_installed()} models")
    return out, run


def cells(out, name):
    return pd.read_csv(out / f"{name}.csv").set_index(["row", "column"])


def test_the_list_needs_no_tensorflow(run_python):
    code = "import sys, runpy; sys.modules['tensorflow'] = None; "
    listing = run_python(code + "runpy.run_module('experiments', run_name='__main__')", "--list")
    assert {*REPRODUCTIONS, "all", "benchmark"} <= {
        line.split()[0] for line in listing.splitlines()
    }


@pytest.mark.parametrize("name", REPRODUCTIONS)
def test_each_experiment_writes_its_figures_and_names_their_data(paper, name):
    table = pd.read_csv(paper[0] / f"{name}.csv")
    assert table["value"].notna().any()
    assert table.loc[table["value"].notna(), "data"].notna().all()
    assert table.loc[table["paper"].notna(), "paper_data"].notna().all()
    assert cv2.imread(str(paper[0] / f"{name}.png")).std() > 5
    assert f"({name}.png)" in (paper[0] / f"{name}.md").read_text("utf-8")


def test_a_papers_figure_never_stands_in_for_ours(paper):
    table = cells(paper[0], "explain_table1")
    untrained, trained = table.loc["ExplAIn/B5", "mild"], table.loc["ExplAIn/B1", "mild"]
    assert (untrained["text"], untrained["paper"]) == ("not run", 0.9682)
    assert np.isnan(untrained["value"])
    assert trained["low"] <= trained["value"] <= trained["high"]
    assert "EyePACS test set, in place of OPHDIAT (n = 5)" in trained["data"]


def test_a_test_photograph_is_scored_even_if_the_quality_check_refuses_it(paper, downloads):
    model = keras.saving.load_model(next(paper[0].glob("seed-0/explain-*/model.keras")))
    assert model.grade(downloads / "eyepacs/test")["grade"].isna().sum() == 1
    # It is the only proliferative eye, without which that AUC would be undefined.
    assert np.isfinite(cells(paper[0], "explain_table1").loc[("ExplAIn/B1", "pdr"), "value"])


def test_the_setting_with_the_best_validation_auc_is_reported(paper):
    areas = {
        m: json.loads(next(paper[0].glob(f"*/explain-*labels{m}-*/validation.json")).read_text())
        for m in (3, 6)
    }
    best = max(areas, key=lambda m: areas[m]["mean_auc"])
    assert f"pixel_labels = {best}" in (paper[0] / "explain_table1.md").read_text("utf-8")
    sparser = keras.saving.load_model(next(paper[0].glob("*/sparser-*/model.keras")))
    assert (sparser.gamma, len(sparser.settings.keywords)) == (0.4, best - 1)


def test_splits_are_written_and_every_rival_learns_from_the_same_photographs(paper):
    split = pd.read_csv(paper[0] / "seed-0/eyewes-split.csv")
    assert Counter(split["split"]) == {"train": 16, "validation": 4, "test": 5}
    runs = [json.loads(path.read_text()) for path in paper[0].glob("seed-0/*/run.json")]
    assert len({run["data"] for run in runs}) == 2
    learnt = pd.read_csv(next(paper[0].glob("seed-0/full-vgg16*/split.csv")))
    assert set(learnt["image"]) == set(split.loc[split["split"] != "test", "image"])


def test_models_are_shared_and_another_seed_trains_its_own(paper):
    out, run = paper
    first = cells(out, "eyewes_figure3")["value"].item()
    assert run("all", "--estimate") == "No model needs training.\n"
    assert run("eyewes_figure3", "--seeds", 2).startswith("To train: 1 models")
    assert cells(out, "eyewes_figure3")["value"].iloc[0] == first
    assert "(n = 2)" in (out / "eyewes_figure3.md").read_text("utf-8")
    assert len({(out / f"seed-{n}/eyewes-split.csv").read_text() for n in (0, 1)}) == 2


def test_another_scale_or_missing_data_is_refused_before_training(paper, downloads, tmp_path):
    assert "different run" in invoke("eyewes_table1", "--out", paper[0]).stderr
    done = invoke("all", "--data", downloads, "--out", tmp_path)
    assert (done.exit_code, "No ODIR in --data" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_at_small_scale_the_rivals_start_from_one_classifier(downloads, tmp_path):
    scale = SMALL.changed(epochs=1, image_size=32)
    study = Study(scale, read_downloads([downloads]), tmp_path, 0)
    (run,) = candidates(scale, Kind.CAM)
    schedule.train_all([study], [run])
    classifier, child = study.model(run.parent(scale)), study.model(run)
    for a, b in zip(classifier.encoder.get_weights(), child.encoder.get_weights(), strict=True):
        np.testing.assert_array_equal(a, b)
    assert [e.path.stem for e in study.selected(Role.MASKS)] == ["IDRiD_30", "IDRiD_54"]


@pytest.mark.parametrize("scale", [SMALL, SHORT], ids=lambda scale: scale.name)
def test_idrid_and_odir_suffice_and_idrid_is_never_trained_on(scale, real_data, tmp_path):
    study = Study(scale, read_downloads([real_data]), tmp_path, 0)
    assert all(study.selected(role) for role in Role)
    learnt = [e for e in study.selected(Role.TRAINING) if e.split != "test"]
    assert {e.source for e in learnt + study.selected(Role.MESSIDOR)} == {"odir"}
    assert {e.patient for e in learnt}.isdisjoint(e.patient for e in study.selected(Role.OPHDIAT))


def test_the_short_scale_keeps_the_papers_loss_and_measures_each_epoch(downloads, tmp_path):
    paper, short = (scale.recipe(Kind.EXPLAIN) for scale in (PAPER, SHORT))
    shortened = replace(paper.stages[0], epochs=13, epoch_size=600, patience=None)
    assert short.stages == (shortened,)
    assert short.model == paper.model | {"pyramid_filters": 32}

    arguments = ("explain_learning", "--scale", "short", "--data", downloads, "--out", tmp_path)
    settings = ("epochs=2", "image_size=32", "weights=imagenet")
    estimated = invoke(*arguments, "--estimate", settings=settings).stdout
    assert re.fullmatch(r"To train: 2 models.\nThey learn from at most 128 images.*\n", estimated)
    assert not list(tmp_path.glob("*/*/model.keras"))
    assert invoke(*arguments, settings=settings).exit_code == 0
    table = cells(tmp_path, "explain_learning")
    assert set(table["weights"]) == {"timm/tf_efficientnet_b0.ns_jft_in1k"}
    for title in ("ExplAIn/B0", "black box/B0"):
        first, last = (table.loc[f"{title}, {n} images", "pixel AP"]["value"] for n in (32, 64))
        assert first != last


def test_the_tables_name_the_papers_own_weights(paper):
    assert "the paper's, AutoAugment" in (paper[0] / "explain_table1.md").read_text("utf-8")
    assert "Keras applications" in cells(paper[0], "eyewes_table2")["weights"].iloc[0]


def test_the_classifiers_auc_does_not_choose_the_epoch_of_rrms_decoder():
    classification, segmentation = PAPER.recipe(Kind.RRM).stages
    assert (classification.patience, segmentation.patience) == (10, None)


def test_the_papers_search_and_split_have_their_sizes():
    assert len({run.backbone for run in candidates(PAPER, Kind.EXPLAIN)}) == 8
    examples = [Example(n, {"dr": int(n < 654)}, "Messidor") for n in range(1200)]
    first = assign_splits(examples, [], 0.2, 0)
    rest = [e for e, split in zip(examples, first, strict=True) if split == "train"]
    assert Counter(assign_splits(rest, [], 0.2, 0)) == {"train": 768, "validation": 192}
