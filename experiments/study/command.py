"""Running reproductions: the estimate first, then each experiment for each seed."""

import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from experiments.study.cost import estimate
from experiments.study.data import read_downloads
from experiments.study.report import write_reports
from experiments.study.scales import SCALES
from experiments.study.study import Study
from fundus_tf.training.distribute import default_strategy
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.run_folder import claimed


def reproduce(
    names: Sequence[str],
    data: Sequence[Path],
    out: Path,
    scale_name: str,
    seeds: int,
    changes: dict[str, Any],
) -> Iterator[str]:
    """Gives the estimate, and then each experiment's Markdown as it is written to `out`."""
    if scale_name not in SCALES:
        raise InputError(f"No scale {scale_name!r}. Use {' or '.join(SCALES)}.")
    strategy, scale = default_strategy(), SCALES[scale_name].changed(**changes)
    modules = {name: importlib.import_module(f"experiments.{name}") for name in names}
    examples = read_downloads(data)
    studies = [Study(scale, examples, out, seed, strategy) for seed in range(seeds)]
    for module in modules.values():  # missing data should not show only after hours of training
        for role in module.DATA:
            studies[0].selected(role)
    # Each training run has a lock of its own, so experiments can run side by side.
    with claimed(out, {"command": f"experiments at {scale.name} scale with {changes}"}, ()):
        pass
    yield estimate(studies, (need for module in modules.values() for need in module.NEEDS))

    about = f"Scale: {scale.name}" + "".join(f", {k} = {v}" for k, v in changes.items())
    for name, module in modules.items():
        title = (module.__doc__ or "").splitlines()[0].rstrip(".")
        heading = f"# {title}\n\n{about}. Brackets hold 95% intervals."
        yield write_reports([module.report(study) for study in studies], heading, out / name)
