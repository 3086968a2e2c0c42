"""Running reproductions: all the training first, then each experiment's report."""

import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from experiments.study import process
from experiments.study.cost import estimate
from experiments.study.data import read_downloads
from experiments.study.report import Report, picture_of, write_reports
from experiments.study.runs import starting_weights
from experiments.study.scales import SCALES
from experiments.study.schedule import train_all, unfinished
from experiments.study.study import Study
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.run_folder import claimed

_MAY_CHANGE = ("micro_batch_size", "side_by_side")  # when a study goes on, as memory ran out


def reproduce(
    names: Sequence[str],
    data: Sequence[Path],
    out: Path,
    scale_name: str,
    seeds: int,
    changes: dict[str, Any],
    only_estimate: bool,
) -> Iterator[str]:
    """Gives what there is to train, and then each experiment's Markdown as it is written."""
    if scale_name not in SCALES:
        raise InputError(f"No scale {scale_name!r}. Use {', '.join(SCALES)}.")
    if os.environ.get("TF_CONFIG"):
        raise InputError("A study shares out whole runs, so unset TF_CONFIG on each machine.")
    scale = SCALES[scale_name].changed(**changes)
    modules = [importlib.import_module(f"experiments.{name}") for name in names]
    examples = read_downloads(data)
    studies = [Study(scale, examples, out, seed) for seed in range(seeds)]
    for module in modules:  # missing data should not show only after hours of training
        for role in module.DATA:
            studies[0].selected(role)
    writing = FileLock(out / ".writing.lock")  # other commands may share the folder
    settings = {name: value for name, value in changes.items() if name not in _MAY_CHANGE}
    with (
        writing,
        claimed(out, {"command": f"experiments at {scale.name} scale with {settings}"}, ()),
    ):
        pass

    needs = [need for module in modules for need in module.NEEDS]
    waiting = [(study, run) for study in studies for run in unfinished(study, needs)]
    yield f"To train: {len(waiting)} models." if waiting else "No model needs training."
    if only_estimate:
        yield from [estimate(waiting)] if waiting else []
        return
    train_all(studies, needs)
    about = f"Scale: {scale.name}" + "".join(f", {k} = {v}" for k, v in changes.items())
    for name, module in zip(names, modules, strict=True):
        title, stem = (module.__doc__ or "").splitlines()[0].rstrip("."), out / name
        weights = starting_weights(scale, module.NEEDS)
        heading = f"# {title}\n\n{about}. Starting weights: {weights}. Brackets hold 95% intervals."
        with writing:
            reports = [process.in_own_process(_drawn, module.report, s, stem) for s in studies]
            text = write_reports(reports, heading, weights, stem)
        yield text


def _drawn(measure: Callable[[Study], Report], study: Study, stem: Path) -> Report:
    """Its picture is written here, as what draws it can't leave the process."""
    report = measure(study)
    report.write_picture(picture_of(stem, study.seed))
    return Report(report.rows, report.notes)
