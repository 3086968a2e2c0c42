"""Work in a process of its own, as TensorFlow never gives back the memory of a traced model."""

import multiprocessing
import os
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from fundus_commands.running import quiet
from fundus_tf.utils.errors import InputError


def in_own_process[Result](
    function: Callable[..., Result], *arguments: Any, onednn: bool = False
) -> Result:
    """What the function returns or raises. The caller need never touch a GPU."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_call, pickle.dumps((function, arguments)), onednn).result()
        except BrokenProcessPool:
            raise InputError(
                "The work was killed, most likely for lack of memory. Run it again with "
                "--set side_by_side=1 or a smaller --set micro_batch_size, and it goes on."
            ) from None


def _call(pickled: bytes, onednn: bool) -> Any:
    if onednn:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    threading.Thread(target=_end_with_caller, daemon=True).start()
    with quiet():  # unpickling imports TensorFlow
        function, arguments = pickle.loads(pickled)
        return function(*arguments)


def _end_with_caller() -> None:
    """A run that outlived its command would hold the GPU and its folder."""
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
