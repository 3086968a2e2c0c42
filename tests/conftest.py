import gc
import os
import subprocess
import sys
from pathlib import Path

import keras
import pytest
from hypothesis import settings

from tests import pictures

gc.set_threshold(200_000)  # tracing makes many objects, and each collection walks every old graph
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)
    yield
    keras.mixed_precision.set_global_policy("float32")


@pytest.fixture(scope="session")
def real_data():
    if "FUNDUS_DATA" not in os.environ:
        pytest.skip("FUNDUS_DATA is not set")
    return Path(os.environ["FUNDUS_DATA"])


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """Twenty graded eyes of ten patients, and their table."""
    folder = tmp_path_factory.mktemp("clinic")
    rows = ["image,grade"]
    for number in range(20):
        name = f"{number // 2}_{('left', 'right')[number % 2]}.png"
        pictures.save(folder / "images" / name, pictures.other_eye(number))
        rows.append(f"{name},{(0, 0, 2, 4)[number % 4]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def python():
    """Start Python code in a new process that can import the tests' helpers."""

    def start(code, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-c", code, *map(str, arguments)],
            cwd=Path(__file__).parent.parent,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def run_python(python):
    def run(*arguments, **environment):
        process = python(*arguments, **environment)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return output

    return run
