"""Which runs are still to train, and sharing them out among commands with one --out."""

import contextlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from filelock import FileLock, Timeout

from experiments.study import process
from experiments.study.runs import Run, candidates
from experiments.study.scales import Kind, Scale
from experiments.study.study import Study
from fundus_commands.running import quiet
from fundus_tf.utils.hardware import has_gpu

Needs = Sequence[Kind | Run]

_WAIT_SECONDS = 2


def unfinished(study: Study, needs: Needs) -> list[Run]:
    """Each run comes after those that it waits for."""
    runs = [need for need in needs if isinstance(need, Run)]
    kinds = [need for need in needs if isinstance(need, Kind) and study.can_train(need)]
    for kind in sorted(kinds, key=lambda kind: kind == Kind.SPARSER):
        is_settled = kind == Kind.SPARSER and _is_searched(study)
        # Until the search has given the sparser model its setting, any stands in for it.
        found = [study.best(kind)] if is_settled else candidates(study.scale, kind)
        runs += found[:1] if kind == Kind.SPARSER else found
    parents = [parent for run in runs if (parent := run.parent(study.scale))]
    return [run for run in dict.fromkeys(parents + runs) if not study.is_trained(run)]


def at_once(scale: Scale) -> int:
    """How many runs a command trains. TensorFlow takes all of a GPU's memory for one."""
    with quiet():  # TensorFlow logs an error where it finds no driver
        return 1 if has_gpu() else scale.side_by_side


def train_all(studies: Sequence[Study], needs: Needs) -> None:
    """Take runs that no other command has taken, until all of them are trained."""
    ended = threading.Event()  # after a failure, no further run starts

    def work() -> None:
        try:
            while not ended.is_set() and (
                waiting := [(study, run) for study in studies for run in unfinished(study, needs)]
            ):
                if not any(_is_ready(study, run) and _train(study, run) for study, run in waiting):
                    ended.wait(_WAIT_SECONDS)
        finally:
            ended.set()

    with ThreadPoolExecutor() as pool:
        others = [pool.submit(work) for _ in range(at_once(studies[0].scale) - 1)]
        work()
    for other in others:
        other.result()


def _is_searched(study: Study) -> bool:
    return all(map(study.is_trained, candidates(study.scale, Kind.EXPLAIN)))


def _is_ready(study: Study, run: Run) -> bool:
    if run.kind == Kind.SPARSER:
        return _is_searched(study) and run == study.best(run.kind)
    return not (parent := run.parent(study.scale)) or study.is_trained(parent)


def _train(study: Study, run: Run) -> bool:
    """False if another command has the run. Its lock ends with it, so a dead one's run is free."""
    with contextlib.suppress(Timeout), FileLock(study.folder / f".{run.folder}.lock", timeout=0):
        if not study.is_trained(run):
            process.in_own_process(study.train, run, onednn=run.suits_onednn(study.scale))
        return True
    return False
