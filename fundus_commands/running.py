"""What surrounds every verb: no library noise, plain errors, and exit codes."""

import atexit
import contextlib
import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator

import typer

from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say

COULD_NOT_RUN, SOME_REFUSED = 2, 3  # 2 is also the code for a wrong command line


@contextlib.contextmanager
def running() -> Iterator[None]:
    """No library noise, plain errors, and a quick start and end."""
    # Importing and tracing make millions of objects, and each collection would walk them all.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    with quiet(), one_line_errors():
        yield


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn an error in the user's input or files into one line and an exit code."""
    try:
        yield
    except (InputError, OSError) as error:
        say(f"Error: {error}")
        raise typer.Exit(COULD_NOT_RUN) from None


def quiet() -> contextlib.AbstractContextManager:
    """Hide what the libraries print, unless FUNDUS_VERBOSE is set."""
    return contextlib.nullcontext() if os.environ.get("FUNDUS_VERBOSE") else _quiet()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """TensorFlow and the decoders write to descriptor 2 whatever their settings, so we leave it."""
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(os.fdopen(os.dup(2), "w", 1, errors="backslashreplace"))
        stack.callback(os.dup2, ours.fileno(), 2)
        os.dup2(stack.enter_context(open(os.devnull, "w")).fileno(), 2)  # noqa: PTH123
        if sys.stderr is sys.__stderr__:
            stack.enter_context(contextlib.redirect_stderr(ours))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        logging.disable(logging.ERROR)
        stack.callback(logging.disable, logging.NOTSET)
        yield
