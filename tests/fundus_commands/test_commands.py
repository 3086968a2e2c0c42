import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import explain_tf
from fundus_commands import explain, eyewes
from tests.pictures import retina, save, tiny_explain


def invoke(app, *arguments):
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )


@pytest.mark.parametrize("command", ["explain", "eyewes"])
def test_help_loads_no_tensorflow(command, run_python):
    code = "import sys; sys.modules['tensorflow'] = None\n"
    code += f"from fundus_commands.{command} import app; app()"
    assert "evaluate" in run_python(code, "--help")


@pytest.mark.parametrize(
    ("command", "column"), [("explain-tf", "p_moderate"), ("eyewes-tf", "p_dr")]
)
def test_the_demo_sees_the_lesions_and_prints_no_noise(command, column, tmp_path):
    done = subprocess.run(
        [Path(sys.executable).with_name(command), "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (0, 1), done.stderr
    assert Path(done.stdout.splitlines()[-1].removeprefix("Wrote ")).is_file()
    found = pd.read_csv(tmp_path / f"{command}-demo/predictions.csv", index_col="image")[column]
    assert found["retina-with-generated-lesions.jpg"] > found["retina.jpg"] + 0.3


def test_exit_codes(tmp_path):
    tiny_explain().save(tmp_path / "m.keras")
    good, bad = save(tmp_path / "good.jpg", retina()), save(tmp_path / "bad.jpg", retina() * 0)

    def code(name, *paths):
        return invoke(
            explain.app,
            "predict",
            *paths,
            "--out",
            tmp_path / name,
            "--model",
            tmp_path / "m.keras",
        ).exit_code

    assert (code("a", good), code("b", good, bad), code("c", tmp_path / "none")) == (0, 3, 2)


@pytest.mark.parametrize(
    ("app", "options"),
    [
        (explain.app, []),
        (eyewes.app, ["--recipe", "paper", "--set", "backbone=vgg16", "--set", "cut=block1_pool"]),
    ],
)
def test_train_then_evaluate(app, options, clinic, tmp_path):
    small = ["--epochs", 1, "--set", "image_size=32", "--set", "weights=none"]
    assert invoke(app, "train", clinic, "--out", tmp_path / "run", *small, *options).exit_code == 0
    done = invoke(
        app,
        "evaluate",
        tmp_path / "run/split.csv",
        "--out",
        tmp_path / "scores",
        "--model",
        tmp_path / "run",
    )
    assert "kappa" in done.stdout
    held_out = (pd.read_csv(tmp_path / "run/split.csv")["split"] == "validation").sum()
    assert (
        json.loads((tmp_path / "scores/metrics.json").read_text())[clinic.name]["eyes"] == held_out
    )


def test_a_wrong_option_lists_the_right_ones(clinic, tmp_path):
    done = invoke(explain.app, "train", clinic, "--out", tmp_path, "--set", "size=32")
    assert done.exit_code == 2
    assert "image_size" in done.stderr


def test_layers_lists_the_papers_cut():
    rows = [line.split() for line in invoke(eyewes.app, "layers", "vgg16").stdout.splitlines()]
    assert ["block4_conv1", "60×60", "8", "64×64", "3,446,081"] in rows


def test_naming_the_maps_from_a_gallery(clinic, tmp_path):
    tiny_explain().save(plain := tmp_path / "m.keras")
    named, arguments = tmp_path / "named.keras", ("name", "<b>dots", "blots", "--model", plain)
    assert invoke(explain.app, *arguments, "--out", named).exit_code == 0
    assert invoke(explain.app, *arguments, "--out", named).exit_code == 2
    invoke(explain.app, "gallery", clinic, "--out", tmp_path / "out", "--model", named)
    page = (tmp_path / "out/gallery.html").read_text("utf-8")
    assert "&lt;b&gt;dots" in page
    peaks = [float(peak) for peak in re.findall(r"intensity (\S+)<", page.split("blots")[0])]
    assert len(peaks) == 20
    assert peaks == sorted(peaks, reverse=True)


def test_adapting_keeps_the_network_and_starts_from_its_weights(clinic, tmp_path):
    model = tiny_explain()
    model.configure(keywords=["dots", "blots"])
    model.save(tmp_path / "m.keras")
    arguments = ("train", clinic, "--from", tmp_path / "m.keras", "--out", tmp_path / "run")
    assert "image_size" in invoke(explain.app, *arguments, "--set", "image_size=64").stderr
    assert invoke(explain.app, *arguments, "--epochs", 1).exit_code == 0
    adapted = explain_tf.load(tmp_path / "run")
    assert adapted.settings.keywords == ("dots", "blots")
    assert 0 < abs(adapted.encoder.get_weights()[0] - model.encoder.get_weights()[0]).max() < 0.01
    tiny_explain().save(tmp_path / "m.keras")
    assert "other start" in invoke(explain.app, *arguments, "--epochs", 1).stderr


@pytest.mark.parametrize("command", ["explain", "eyewes"])
def test_the_version_loads_no_tensorflow(command, run_python):
    code = "import sys; sys.modules['tensorflow'] = None\n"
    code += f"from fundus_commands.{command} import app; app()"
    assert re.fullmatch(r"explain-tf \d+\.\d+\S*\n", run_python(code, "--version"))


@pytest.mark.parametrize("verb", ["train", "search"])
@pytest.mark.parametrize("setting", ["out=1", "data=x", "recipe=a", "seed=1", "=1", "a", "a="])
def test_a_bad_setting_is_a_usage_error(verb, setting, tmp_path):
    done = invoke(eyewes.app, verb, tmp_path, "--out", tmp_path, "--set", setting)
    assert (done.exit_code, "--set" in done.stderr) == (2, True)


@pytest.mark.parametrize("verb", ["train", "search", "evaluate"])
def test_the_grade_column_reaches_the_reader(verb, clinic, tmp_path):
    done = invoke(eyewes.app, verb, clinic, "--out", tmp_path, "--grade-column", "stage")
    assert (done.exit_code, "has a column 'stage'" in done.stderr) == (2, True)
