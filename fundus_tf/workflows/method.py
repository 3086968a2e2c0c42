"""The small object through which a method package gets training and loading."""

import numbers
import typing
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from fundus_tf.datasets.layouts import Data, read_data
from fundus_tf.datasets.sampling import Split
from fundus_tf.models.base import LesionModel
from fundus_tf.training.data import labels_to_learn
from fundus_tf.training.recipe import OPTIONS, Recipe
from fundus_tf.utils.errors import InputError
from fundus_tf.workflows.train import run_training

_READING = ("grade_column", "folder_label", "split_from_name", "images")  # of `read_data`


@dataclass(frozen=True)
class Method:
    """A model class with its recipes and its trained model."""

    model_class: type[LesionModel]
    recipes: Mapping[str, Recipe]
    shipped: Path
    grade_labels: tuple[str, ...] | None = None  # what to learn from graded data, if not the grades
    finish: Callable[[Any, Split], None] = lambda model, validation: None

    def load(self, path: str | Path | None = None) -> LesionModel:
        """Open a model file or a run's folder. With no path, the model inside the package."""
        path = Path(path or self.shipped)
        if path.is_dir():
            path /= "model.keras"
        if not path.is_file():
            raise InputError(f"There is no model at {path}.")
        wrong = InputError(f"{path} is not an intact {self.model_class.method_name} model file.")
        try:
            model = keras.saving.load_model(path, compile=False)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
            raise wrong from error
        if not isinstance(model, self.model_class):
            raise wrong
        return model

    def train(
        self,
        data: Data,
        out: str | Path,
        recipe: str | Recipe | None = None,
        *,
        start: str | Path | LesionModel | None = None,
        labels: Sequence[str] | None = None,
        seed: int = 0,
        cache: str | Path | None = None,
        strategy: tf.distribute.Strategy | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        **changes: Any,
    ) -> LesionModel:
        """Train a model, and return it. The same call resumes a run that was interrupted.

        Args:
            data: one or more label tables, public data sets, or folders named by grade.
            out: the run's folder.
            recipe: a name or a `Recipe`. By default "fast", or "adapt" with `start`.
            start: a trained model to adapt: a file, a run's folder, a model, or "shipped".
            labels: what to learn. By default the grade and every flag that the data has.
            seed: decides the split, the first weights, the order and the augmentation.
            cache: a folder of prepared images to share between runs.
            strategy: by default all GPUs, or the cluster in TF_CONFIG.
            callbacks: Keras callbacks. They see all the stages as one `fit`.
            changes: `epochs` (per stage), `batch_size`, `source_weights`, arguments of the model's
                constructor, and `grade_column`, `folder_label`, `split_from_name` or `images`.
        """
        reading = {name: changes.pop(name) for name in _READING if name in changes}
        if start and (fixed := set(changes) - set(OPTIONS) | {"labels" for _ in labels or ()}):
            raise InputError(
                f"An adapted model keeps its network and labels. Leave out {min(fixed)}."
            )
        if recipe in ("adapt", "refine") and not start:
            raise InputError(f"The recipe {recipe} needs a trained model to start from.")
        chosen = self.recipe(recipe or ("adapt" if start else "fast"), **changes)
        dataset = read_data(data, labels=labels, **reading)

        def build() -> LesionModel:
            if not start:
                learnt = labels_to_learn(dataset, labels, self.grade_labels)
                return self.model_class(image_labels=learnt, **chosen.model)
            if isinstance(start, LesionModel):
                model = start.copy()
            else:
                model = self.load(None if start == "shipped" else start)
            labels_to_learn(dataset, model.settings.labels)  # raises if the data lacks one
            return model

        return run_training(
            build,
            dataset,
            Path(out),
            chosen,
            finish=self.finish,
            seed=seed,
            cache=Path(cache) if cache else None,
            strategy=strategy,
            is_adapted=bool(start),
            callbacks=callbacks or (),
        )

    def recipe(self, recipe: str | Recipe, **changes: Any) -> Recipe:
        """One of `recipes` by its name, or the user's own, with the changes that `train` takes."""
        if isinstance(recipe, str) and recipe not in self.recipes:
            raise InputError(f"No recipe {recipe!r}. Use {', '.join(self.recipes)}.")
        changed = (self.recipes[recipe] if isinstance(recipe, str) else recipe).changed(**changes)
        _check_arguments(self.model_class, changed.model)
        return changed


def _check_arguments(model_class: type, arguments: Mapping[str, Any]) -> None:
    """They may come from a command line, where nothing has checked their names or types."""
    hints = typing.get_type_hints(model_class.__init__)  # type: ignore[misc]
    known = set(hints) - {"kwargs", "image_labels", "return"}
    for name, value in arguments.items():
        if name not in known:
            raise InputError(f"No option {name!r}. There are: {', '.join(sorted(known))}.")
        kinds = typing.get_args(hints[name]) or [hints[name]]
        if not any(_fits(value, kind) for kind in kinds):
            expected = getattr(hints[name], "__name__", hints[name])
            raise InputError(f"{name} takes {expected}, not {value!r}.")


def _fits(value: Any, kind: Any) -> bool:
    if typing.get_origin(kind) is typing.Literal:
        return value in typing.get_args(kind)
    kind = {int: numbers.Integral, float: numbers.Real}.get(kind, typing.get_origin(kind) or kind)
    return isinstance(value, kind)
