"""One seed's splits, trained models and scores. All are kept on disk, shared and resumed."""

import functools
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

import keras
import numpy as np
import tensorflow as tf

import explain_tf
from experiments.baselines import crf
from experiments.baselines.black_box import BlackBox
from experiments.study.data import Role, split_up
from experiments.study.runs import MODELS, Run, candidates
from experiments.study.scales import Kind, Scale
from explain_tf.colours import fix_colours
from fundus_tf.datasets.cache import cached
from fundus_tf.datasets.examples import TEST, Dataset, Example
from fundus_tf.datasets.eyes import EyeScores
from fundus_tf.images.prepare import Preparation
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.labels.labels import DR_LABELS, ICDR_LABELS, Labels
from fundus_tf.training.data import TrainingData
from fundus_tf.utils.errors import InputError, Status
from fundus_tf.utils.progress import say
from fundus_tf.utils.run_folder import check_same_run
from fundus_tf.utils.writing import atomic, digest, write_table
from fundus_tf.workflows.grader import Grader
from fundus_tf.workflows.train import MODEL, run_training

_MESSIDOR_SHARES = (0.2, 0.2)  # 768, 192 and 240 of 1,200


class Study:
    def __init__(
        self,
        scale: Scale,
        examples: Sequence[Example],
        out: Path,
        seed: int,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.scale, self.examples, self.seed, self.strategy = scale, examples, seed, strategy
        self.cache, self.folder = out / "cache", out / f"seed-{seed}"
        self.model = functools.lru_cache(2)(self._trained)
        self._split = functools.cache(self._split_up)

    def selected(self, role: Role) -> list[Example]:
        return self.scale.data[role].of(self.examples)

    def described(self, role: Role) -> str:
        return f"{self.scale.data[role].description} (n = {len(self.selected(role)):,})"

    def split(self, role: Role, name: str) -> list[Example]:
        """Part of a set that is trained on."""
        return [example for example, _ in self._split(role).members if example.split == name]

    def can_train(self, kind: Kind) -> bool:
        return kind != Kind.RRM or crf.is_installed()

    def members(self, kind: Kind) -> list[Run]:
        """Each backbone and repeat, with the setting whose mean validation AUC is highest."""
        by_setting = defaultdict(list)
        for run in candidates(self.scale, kind):
            by_setting[run.setting].append(run)
        return max(by_setting.values(), key=lambda runs: mean(map(self._validation_auc, runs)))

    def best(self, kind: Kind) -> Run:
        """The backbone is chosen last. Repeats are not chosen from, since rivals have none."""
        if kind == Kind.SPARSER:
            return self.best(Kind.EXPLAIN)._replace(kind=kind)
        return max((run for run in self.members(kind) if not run.repeat), key=self._validation_auc)

    def scores(self, run: Run, examples: Sequence[Example]) -> EyeScores:
        """Of every photograph, however poor: the papers refused none."""
        model, paths = self.model(run), [example.path for example in examples]
        entries = cached(paths, replace(model.preparation, refuses=False), self.cache)
        for path, entry in zip(paths, entries, strict=True):
            if entry.status != Status.OK:
                raise InputError(f"{path} can't be scored: {entry.status}.")
        key = digest([model.identity(), *(entry.content for entry in entries)])
        if not (file := self.folder / "scores" / f"{key}.npy").exists():
            predictor = Predictor(model, paths)
            found = each_photograph(lambda e: predictor.score(e.image())[1], entries, "Scoring")
            with atomic(file) as partial:
                np.save(partial, np.array([probabilities for _, probabilities in found]))
        return EyeScores.of(examples, np.load(file), model.settings.labels)

    def _split_up(self, role: Role) -> TrainingData:
        is_eyewes = role == Role.MESSIDOR
        recipe = self.scale.recipe(Kind.CUT if is_eyewes else Kind.EXPLAIN)
        preparation = Preparation(
            recipe.model.get("preparation", "fundus"), recipe.model.get("image_size", 448)
        )
        labels = Labels(DR_LABELS if is_eyewes else ICDR_LABELS)
        shares = _MESSIDOR_SHARES if is_eyewes else (0, recipe.validation_share)
        data = split_up(self.selected(role), labels, preparation, self.cache, shares, self.seed)
        write_table(self.folder / f"{'eyewes' if is_eyewes else 'explain'}-split.csv", data.table())
        return data

    def _trained(self, run: Run) -> Grader:
        folder, recipe, data = (
            self.folder / run.folder,
            run.recipe(self.scale),
            self._split(run.role),
        )
        data = replace(data, members=[member for member in data.members if member[0].split != TEST])
        if (folder / MODEL).exists():
            check_same_run(folder, {"recipe": recipe.describe(), "data": data.identity()}, [MODEL])
            return keras.saving.load_model(folder / MODEL)
        start = (parent := run.parent(self.scale)) and self.model(parent)

        def build() -> Grader:
            model = MODELS[run.kind](image_labels=data.labels, **recipe.model)
            for part in BlackBox.part_names if start else ():
                getattr(model, part).set_weights(getattr(start, part).get_weights())
            return model

        say(f"Training {run.title} in {folder}.")
        has_colours = issubclass(MODELS[run.kind], explain_tf.ExplAIn)
        return run_training(
            build,
            Dataset([example for example, _ in data.members]),
            folder,
            recipe,
            finish=fix_colours if has_colours else lambda *_: None,
            seed=1000 * self.seed + run.repeat,
            cache=self.cache,
            strategy=self.strategy,
        )

    def _validation_auc(self, run: Run) -> float:
        if not (file := self.folder / run.folder / "validation.json").exists():
            self.model(run)
        return json.loads(file.read_text())["mean_auc"] or 0.0
