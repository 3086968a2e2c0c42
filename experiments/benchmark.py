"""Our speed beside the papers' stack, in turns.

    python -m experiments benchmark --data IDRID

The machine must be otherwise idle. docs/speed.md has the results.
IDRiD's segmentation set supplies the 12-megapixel JPEGs; without --data, one is generated.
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
_BATCH = 2


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        photographs = _photographs(data, scratch / "photographs")
        few = photographs[:12]
        comparisons: dict[str, Callable[[], dict[str, Timing]]] = {
            "folder to grades": partial(_folder, photographs),
            "same weights, ExplAIn B5": partial(_explain_network, scratch / "b5", few),
            **{
                f"same weights, {n}": partial(_eyewes_network, n, scratch / n, few) for n in _EYEWES
            },
            "training step": _training_step,
            "explain against predict": partial(_explain, photographs[0].parent, scratch),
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
        contenders["segmentation-models-pytorch"] = partial(
            baseline.folder_in_pytorch, photographs[:8]
        )
    return in_turns(contenders)


def _explain_network(stem: Path, paths: list[Path]) -> dict[str, Timing]:
    stock = partial(baseline.explain_network, "efficientnetb5", stem.with_suffix(".npz"))
    return _same_weights(partial(_ours, "save_explain", "efficientnetb5"), stock, stem, paths[:8])


def _eyewes_network(backbone: str, stem: Path, paths: list[Path]) -> dict[str, Timing]:
    stock = partial(baseline.eyewes_network, backbone, _EYEWES[backbone], stem.with_suffix(".npz"))
    return _same_weights(partial(_ours, "save_eyewes", backbone), stock, stem, paths)


def _same_weights(
    save: Callable, stock: Callable, stem: Path, paths: list[Path]
) -> dict[str, Timing]:
    with new_process() as process:
        process.submit(save, stem, paths).result()
    ours = {
        f"ours, {precision}": partial(
            _ours, "network", stem.with_suffix(".keras"), paths, precision
        )
        for precision in ("default", "bfloat16", "float32")
    }
    return in_turns({"baseline": stock, **ours})


def _training_step() -> dict[str, Timing]:
    return in_turns(
        {
            "baseline": partial(baseline.training_step, _BATCH),
            "ours": partial(_ours, "training_step", _BATCH),
            "ours, float32": partial(_ours, "training_step", _BATCH, True),
            "ours, the fast recipe's occlusion stage": partial(_ours, "occlusion_step", _BATCH),
        }
    )


def _explain(folder: Path, scratch: Path) -> dict[str, Timing]:
    return {
        verb: time_command("explain", verb, folder, "--out", scratch / verb)
        for verb in ("predict", "explain")
    }


def _cold_start(photograph: Path, scratch: Path) -> dict[str, Timing]:
    commands = {"import tensorflow": partial(time_python, "-c", "import tensorflow")}
    for method in ("explain", "eyewes"):
        arguments = ("predict", photograph, "--out", scratch / f"cold-{method}")
        commands[f"{method}-tf predict"] = partial(time_command, method, *arguments)
    rounds = [{name: command() for name, command in commands.items()} for _ in range(3)]
    return {name: summarised([found[name] for found in rounds]) for name in commands}


def _photographs(data: list[Path], folder: Path, count: int = 200) -> list[Path]:
    folder.mkdir()
    originals = sorted(p for root in data for p in root.rglob("A. Segmentation/**/*.jpg"))
    if not originals:
        import cv2
        from skimage.data import retina

        originals = [folder.with_name("generated.jpg")]
        cv2.imwrite(str(originals[0]), cv2.resize(retina()[..., ::-1], (3464, 3464)))
    chosen = itertools.islice(itertools.cycle(originals), count)
    return [Path(shutil.copy(path, folder / f"{n}.jpg")) for n, path in enumerate(chosen)]
