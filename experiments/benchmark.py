"""Our speed beside the papers' stack, in turns.

    python -m experiments benchmark --data IDRID

The machine must be otherwise idle. docs/speed.md has the results.
IDRiD's segmentation set supplies the 12-megapixel JPEGs; without --data, one is generated.
The networks are untrained, unless --data also names a model file such as InceptionV3.keras.
"""

import importlib.util
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from experiments.speed import baseline
from experiments.speed.harness import (
    Timing,
    in_turns,
    new_process,
    summarised,
    time_command,
    time_python,
)

_EYEWES = {"VGG16": "block4_conv1", "ResNet50": "conv2_block3_add", "InceptionV3": "mixed2"}
_PEER = "segmentation-models-pytorch"
_BATCH = 2
_FOLDER = 1000  # photographs


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        photographs = _photographs(data, scratch / "photographs")
        trained = {path.stem: path for path in data if path.suffix == ".keras"}
        same_weights = partial(_same_weights, scratch, trained, photographs[:48])
        comparisons: dict[str, Callable[[], dict[str, Timing]]] = {
            "folder to grades": partial(_folder, photographs),
            "whole commands": partial(_commands, photographs[0].parent, scratch),
            **{f"same weights, {name}": partial(same_weights, name) for name in ("B5", *_EYEWES)},
            "training step": _training_step,
            "explain against predict": partial(_explain, photographs[:130], scratch),
            "cold start": partial(_cold_start, photographs[0], scratch),
        }
        for work, compare in comparisons.items():
            timings = compare() if only in work else {}
            for contender, timing in timings.items():
                yield {
                    "work": work,
                    "contender": contender,
                    "ms": 1000 * timing.seconds,
                    "speed_against_first": next(iter(timings.values())).seconds / timing.seconds,
                    "peak_mb": round(timing.megabytes),
                }


def _ours(function: str, *arguments: Any) -> Any:
    """Imported in the contender's process, so that this one stays free of TensorFlow."""
    return getattr(importlib.import_module("experiments.speed.ours"), function)(*arguments)


def _folder(photographs: list[Path]) -> dict[str, Timing]:
    contenders = {
        "baseline": partial(baseline.folder, photographs[:8]),
        "ours": partial(_ours, "folder", photographs[:48]),
    }
    if importlib.util.find_spec("segmentation_models_pytorch"):
        contenders[_PEER] = partial(baseline.folder_in_pytorch, photographs[:8])
    return in_turns(contenders)


def _commands(folder: Path, scratch: Path) -> dict[str, Timing]:
    """From the start of the process to its end, per photograph."""
    script = "import sys, pathlib, experiments.speed.baseline as baseline; "
    script += "getattr(baseline, sys.argv[1])(sorted(pathlib.Path(sys.argv[2]).iterdir()))()"
    timings = {
        "baseline": time_python("-c", script, "folder", folder),
        "ours": time_command("explain", "predict", folder, "--out", scratch / "whole"),
    }
    if importlib.util.find_spec("segmentation_models_pytorch"):
        timings[_PEER] = time_python("-c", script, "folder_in_pytorch", folder)
    return {name: t._replace(seconds=t.seconds / _FOLDER) for name, t in timings.items()}


def _same_weights(
    scratch: Path, trained: dict[str, Path], paths: list[Path], name: str
) -> dict[str, Timing]:
    model, weights = trained.get(name, scratch / f"{name}.keras"), scratch / f"{name}.npz"
    with new_process() as process:
        if name not in trained:
            process.submit(_ours, "save_untrained", name, model, paths).result()
        process.submit(_ours, "save_for_baseline", model, weights).result()
    if name in _EYEWES:
        stock = partial(baseline.eyewes_network, name, _EYEWES[name], weights)
    else:
        stock, paths = partial(baseline.explain_network, "efficientnetb5", weights), paths[:12]
    return in_turns({"baseline": stock, "ours": partial(_ours, "network", model, paths)})


def _training_step() -> dict[str, Timing]:
    return in_turns(
        {
            "baseline": partial(baseline.training_step, _BATCH),
            "ours": partial(_ours, "training_step", _BATCH),
            "ours, float32": partial(_ours, "training_step", _BATCH, True),
            "ours, the fast recipe's occlusion stage": partial(_ours, "occlusion_step", _BATCH),
        }
    )


def _explain(paths: list[Path], scratch: Path) -> dict[str, Timing]:
    return {
        verb: time_command("explain", verb, *paths, "--out", scratch / verb)
        for verb in ("predict", "explain")
    }


def _cold_start(photograph: Path, scratch: Path) -> dict[str, Timing]:
    commands = {"import tensorflow": partial(time_python, "-c", "import tensorflow")}
    for method in ("explain", "eyewes"):
        arguments = ("predict", photograph, "--out", scratch / f"cold-{method}")
        commands[f"{method}-tf predict"] = partial(time_command, method, *arguments)
    rounds = [{name: command() for name, command in commands.items()} for _ in range(7)]
    return {name: summarised([found[name] for found in rounds]) for name in commands}


def _photographs(data: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    originals = sorted(p for root in data for p in root.rglob("A. Segmentation/**/*.jpg"))
    if not originals:
        import cv2
        from skimage.data import retina

        originals = [folder.with_name("generated.jpg")]
        cv2.imwrite(str(originals[0]), cv2.resize(retina()[..., ::-1], (3464, 3464)))
    chosen = itertools.islice(itertools.cycle(originals), _FOLDER)
    return [Path(shutil.copy(path, folder / f"{n}.jpg")) for n, path in enumerate(chosen)]
