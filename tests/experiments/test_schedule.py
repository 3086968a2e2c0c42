"""Runs in their own processes, shared out among commands."""

import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from experiments.study import process, schedule
from experiments.study.runs import Run, candidates
from experiments.study.scales import SMALL, Kind
from experiments.study.study import Study
from fundus_tf.utils.errors import InputError

SCALE = SMALL.changed(pixel_labels=[3, 4, 6], repeats=2)
NEEDS = [Kind.SPARSER, Kind.EXPLAIN, Kind.CUT]


def test_work_has_a_new_process_and_its_errors_come_back():
    assert len({os.getpid(), *(process.in_own_process(os.getpid) for _ in range(2))}) == 3
    with pytest.raises(FileNotFoundError):
        process.in_own_process(os.stat, "no such file")
    with pytest.raises(InputError, match="micro_batch_size"):
        process.in_own_process(signal.raise_signal, signal.SIGKILL)


def test_work_ends_with_a_killed_command(python, tmp_path):
    work = (
        f"import filelock, time\nwith filelock.FileLock({str(tmp_path / 'held')!r}): time.sleep(99)"
    )
    code = "import sys; from experiments.study.process import *; in_own_process(exec, sys.argv[1])"
    command, deadline = python(code, work), time.monotonic() + 60
    while not (tmp_path / "held").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    command.kill()
    with FileLock(tmp_path / "held", timeout=30) as lock:
        assert lock.is_locked
    command.communicate()


def test_commands_with_one_folder_train_each_run_once_and_in_order(tmp_path, monkeypatch):
    trained = []

    def train(study, run):
        assert not run.parent(SCALE) or study.is_trained(run.parent(SCALE))
        trained.append((study, run))
        time.sleep(0.05)
        (folder := study.folder / run.folder).mkdir()
        area = 0.9 if ("pixel_labels", 4) in run.setting else 0.6
        (folder / "validation.json").write_text(json.dumps({"mean_auc": area}))
        (folder / "model.keras").touch()

    monkeypatch.setattr(Study, "train", train)
    monkeypatch.setattr(process, "in_own_process", lambda function, run, **_: function(run))
    monkeypatch.setattr(schedule, "_WAIT_SECONDS", 0.01)
    commands = [Study(SCALE, [], tmp_path, 0) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda study: schedule.train_all([study], NEEDS), commands))
    studies, runs = zip(*trained, strict=True)
    assert len(runs) == len(set(runs)) == 2 + 6 + 1 + 3
    assert len(set(studies)) > 1
    assert candidates(SCALE, Kind.EXPLAIN)[2]._replace(kind=Kind.SPARSER) in runs


@pytest.mark.parametrize(("has_gpu", "expected"), [(False, 2), (True, 1)])
def test_runs_train_side_by_side_on_a_cpu_alone(tmp_path, monkeypatch, has_gpu, expected):
    running, counts = set(), []

    def train(_, run, **__):
        running.add(run)
        time.sleep(0.3)
        counts.append(len(running))
        running.remove(run)
        (folder := study.folder / run.folder).mkdir()
        (folder / "model.keras").touch()

    study = Study(SCALE, [], tmp_path, 0)
    monkeypatch.setattr(process, "in_own_process", train)
    monkeypatch.setattr(schedule, "has_gpu", lambda: has_gpu)
    schedule.train_all([study], [Kind.CUT])
    assert (len(counts), max(counts)) == (3, expected)


@pytest.mark.parametrize("in_main_thread", [True, False])
def test_after_a_failure_no_run_starts(tmp_path, monkeypatch, in_main_thread):
    started, both = [], threading.Barrier(2, timeout=10)

    def train(_, run, **__):
        started.append(run)
        both.wait()
        if (threading.current_thread() is threading.main_thread()) == in_main_thread:
            raise InputError("The loss is not finite.")
        time.sleep(0.3)

    monkeypatch.setattr(process, "in_own_process", train)
    monkeypatch.setattr(schedule, "has_gpu", lambda: False)
    with pytest.raises(InputError, match="not finite"):
        schedule.train_all([Study(SCALE, [], tmp_path, 0)], [Kind.CUT])
    assert len(started) == 2


@pytest.mark.parametrize("name", ["side_by_side", "repeats", "timings"])
@pytest.mark.parametrize("value", [0, 1.5, "two"])
def test_a_count_must_be_a_whole_number(name, value):
    with pytest.raises(InputError, match=f"{name} must be a whole number"):
        SMALL.changed(**{name: value})


def test_onednn_is_asked_for_only_where_it_helps_and_the_user_has_not_chosen(monkeypatch):
    run, name = Run(Kind.CUT, "resnet50"), "TF_ENABLE_ONEDNN_OPTS"
    assert run.suits_onednn(SMALL)
    assert not run.suits_onednn(SMALL.changed(micro_batch_size=1))
    assert not run._replace(backbone="vgg16").suits_onednn(SMALL)

    monkeypatch.delenv(name, raising=False)
    assert process.in_own_process(os.getenv, name) is None
    assert process.in_own_process(os.getenv, name, onednn=True) == "1"
    monkeypatch.setenv(name, "0")
    assert process.in_own_process(os.getenv, name, onednn=True) == "0"


def test_the_command_trains_and_reports_through_real_processes(clinic, tmp_path, python):
    rows = (clinic / "labels.csv").read_text().splitlines()[1:]
    tables = {"ODIR": rows[:16], "IDRiD": rows[16:]}
    table = [f"{clinic}/images/{row},{name}" for name, own in tables.items() for row in own]
    (tmp_path / "all.csv").write_text("\n".join(["image,grade,source", *table]))
    settings = [f"--set={setting}" for setting in ("epochs=1", "image_size=96", "weights=none")]
    command = python(
        "import runpy; runpy.run_module('experiments', run_name='__main__')",
        *("eyewes_figure3", "--scale=short", "--data", tmp_path / "all.csv"),
        *("--out", tmp_path / "out", *settings),
    )
    output, errors = command.communicate(timeout=300)
    assert command.returncode == 0, errors
    assert "Starting weights: random" in output
    assert "Device: " in errors
    assert "tensorflow" not in errors.lower()
