"""One seed's splits, trained models and scores. All are kept on disk, shared and resumed."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean

import keras
import numpy as np
from filelock import FileLock

import explain_tf
from experiments.baselines import crf
from experiments.baselines.black_box import BlackBox
from experiments.study.data import Role, split_up
from experiments.study.runs import MODELS, Run, candidates
from experiments.study.scales import Kind, Scale
from experiments.study.snapshots import Snapshots
from explain_tf.colours import fix_colours
from fundus_tf.datasets.cache import cached
from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example
from fundus_tf.datasets.eyes import EyeScores
from fundus_tf.images.prepare import Preparation
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.training.data import TrainingData
from fundus_tf.utils.errors import InputError, Status
from fundus_tf.utils.progress import say
from fundus_tf.utils.run_folder import check_same_run
from fundus_tf.utils.writing import atomic, digest, write_table
from fundus_tf.workflows.grader import Grader
from fundus_tf.workflows.train import MODEL, run_training

_MESSIDOR_SHARES = (0.2, 0.2)  # 768, 192 and 240 of 1,200


@dataclass(eq=False)
class Study:
    scale: Scale
    examples: Sequence[Example]
    out: Path
    seed: int
    _splits: dict[Role, TrainingData] = field(default_factory=dict)
    _last_opened: dict[Run, Grader] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.out / f"seed-{self.seed}"

    @property
    def cache(self) -> Path:
        return self.out / "cache"

    def selected(self, role: Role) -> list[Example]:
        return self.scale.data[role].of(self.examples)

    def described(self, role: Role) -> str:
        """With n. That of the training set leaves out the held-out and refused photographs."""
        examples = self.selected(role)
        if role == Role.TRAINING:
            examples = self.split(role, TRAIN) + self.split(role, VALIDATION)
        sources = ", ".join(dict.fromkeys(example.source for example in examples))
        return f"{self.scale.data[role].description.format(sources)} (n = {len(examples):,})"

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

    def scores(self, run: Run | Grader, examples: Sequence[Example]) -> EyeScores:
        """Of every photograph, however poor: the papers refused none."""
        model = self.model(run) if isinstance(run, Run) else run
        paths = [example.path for example in examples]
        entries = cached(paths, replace(model.preparation, refuses=False), self.cache)
        for path, entry in zip(paths, entries, strict=True):
            if entry.status != Status.OK:
                raise InputError(f"{path} can't be scored: {entry.status}.")
        key = digest([model.identity(), *(entry.content for entry in entries)])
        if not (file := self.folder / "scores" / f"{key}.npy").exists():
            predictor = Predictor(model, len(paths))
            found = each_photograph(lambda e: predictor.score(e.image())[1], entries, "Scoring")
            with atomic(file) as partial:
                np.save(partial, np.array([probabilities for _, probabilities in found]))
        return EyeScores.of(examples, np.load(file), model.settings.labels)

    def is_trained(self, run: Run) -> bool:
        return (self.folder / run.folder / MODEL).exists()

    def model(self, run: Run) -> Grader:
        """Of a finished run, which must have had this study's recipe and data."""
        if run not in self._last_opened:
            folder, recipe, data = (
                self.folder / run.folder,
                run.recipe(self.scale),
                self._learnt(run),
            )
            check_same_run(folder, {"recipe": recipe.describe(), "data": data.identity()}, [MODEL])
            self._last_opened = {run: keras.saving.load_model(folder / MODEL)}
        return self._last_opened[run]

    def train(self, run: Run) -> None:
        """Start or resume a run whose parent is trained."""
        folder, parent = self.folder / run.folder, run.parent(self.scale)
        say(f"Training {run.title} in {folder}.")

        def build() -> Grader:
            model = run.untrained(self.scale)
            for part in BlackBox.part_names if parent else ():
                getattr(model, part).set_weights(getattr(start, part).get_weights())
            return model

        start = parent and self.model(parent)
        has_colours = issubclass(MODELS[run.kind], explain_tf.ExplAIn)
        run_training(
            build,
            Dataset([example for example, _ in self._learnt(run).members]),
            folder,
            run.recipe(self.scale),
            finish=fix_colours if has_colours else lambda *_: None,
            seed=1000 * self.seed + run.repeat,
            cache=self.cache,
            callbacks=[Snapshots(folder)] if self.scale.keeps_epochs else [],
        )

    def sizes(self, role: Role) -> tuple[int, int]:
        """About how many photographs will be trained on, and how many validate."""
        test, validation = self._shares(role)
        rest = (1 - test) * sum(example.split != TEST for example in self.selected(role))
        return math.ceil(rest * (1 - validation)), math.ceil(rest * validation)

    def split_file(self, role: Role) -> Path:
        return self.folder / f"{'eyewes' if role == Role.MESSIDOR else 'explain'}-split.csv"

    def _shares(self, role: Role) -> tuple[float, float]:
        if role == Role.MESSIDOR:
            return _MESSIDOR_SHARES
        return 0, self.scale.recipe(Kind.EXPLAIN).validation_share

    def _split(self, role: Role) -> TrainingData:
        if role not in self._splits:
            run = candidates(self.scale, Kind.CUT if role == Role.MESSIDOR else Kind.EXPLAIN)[0]
            model = run.recipe(self.scale).model
            preparation = Preparation(
                model.get("preparation", "fundus"), model.get("image_size", 448)
            )
            # Runs that start together would each prepare every photograph.
            with FileLock(self.out / f".{role.name.lower()}.lock"):
                self._splits[role] = split_up(
                    self.selected(role),
                    run.labels,
                    preparation,
                    self.cache,
                    self._shares(role),
                    self.seed,
                )
            write_table(self.split_file(role), self._splits[role].table())
        return self._splits[role]

    def _learnt(self, run: Run) -> TrainingData:
        data = self._split(run.role)
        return replace(data, members=[member for member in data.members if member[0].split != TEST])

    def _validation_auc(self, run: Run) -> float:
        summary = json.loads((self.folder / run.folder / "validation.json").read_text())
        return summary["mean_auc"] or 0.0
