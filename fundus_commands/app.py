"""The verbs. Each imports what it needs when it runs, so that --help loads no TensorFlow."""

import importlib
import importlib.metadata
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fundus_commands.options import (
    DataSets,
    Epochs,
    FolderLabel,
    GradeColumn,
    Images,
    Manifest,
    Model,
    NewModel,
    Out,
    Overwrite,
    PerEye,
    Photographs,
    Seed,
    Settings,
    Split,
    SplitFromName,
    with_settings,
)
from fundus_commands.running import SOME_REFUSED, running
from fundus_commands.summary import calibration_lines, metric_lines
from fundus_tf.images.files import find_inputs
from fundus_tf.utils.errors import InputError, Status
from fundus_tf.utils.parallel import THREADS
from fundus_tf.utils.progress import say
from fundus_tf.utils.writing import atomic

if TYPE_CHECKING:
    import pandas as pd

    from fundus_tf.models.base import LesionModel
    from fundus_tf.workflows.method import Method


def build_app(package: str, description: str) -> typer.Typer:
    """The command of the method package `package`, which has a `METHOD`."""
    app = typer.Typer(
        help=f"{description} Research software, not a medical device.",
        epilog="Exit codes: 0 all graded, 3 some refused, 2 could not run.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    demo_folder = Path(f"{package.replace('_', '-')}-demo")

    def method() -> Method:
        return importlib.import_module(package).METHOD

    def to_grade(model: Path | None, photographs: int = THREADS) -> LesionModel:
        from fundus_tf.utils.hardware import share_cores

        share_cores(photographs)
        return method().load(model)

    @app.callback()
    def main(
        version: Annotated[
            bool, Option("--version", callback=_print_version, help="Print the version and exit.")
        ] = False,
    ) -> None:
        pass

    @app.command()
    def demo(out: Out = demo_folder, model: Model = None) -> None:
        """Explain two sample photographs, one of them with generated lesions."""
        with running(), tempfile.TemporaryDirectory() as folder:
            from fundus_tf.images.samples import write_samples
            from fundus_tf.workflows.explain import REPORT, explain

            say("Explaining a public-domain photograph, and a copy with generated lesions.")
            write_samples(Path(folder))
            inputs = find_inputs(folder)
            table = explain(method().load(model), inputs, out, overwrite=True, command="demo")
            _finish(table, out / REPORT)

    @app.command()
    def predict(
        paths: Photographs,
        out: Out,
        model: Model = None,
        per_eye: PerEye = False,
        manifest: Manifest = None,
        overwrite: Overwrite = False,
    ) -> None:
        """Grade photographs into predictions.csv."""
        with running():
            from fundus_tf.workflows.predict import predict
            from fundus_tf.workflows.screening import PREDICTIONS

            inputs = find_inputs(paths)
            table = predict(to_grade(model, len(inputs)), inputs, out, per_eye, overwrite, manifest)
            _finish(table, out / PREDICTIONS)

    @app.command()
    def explain(
        paths: Photographs,
        out: Out,
        model: Model = None,
        keywords: Annotated[str, Option(help="A name for each map, with commas between.")] = "",
        per_eye: PerEye = False,
        manifest: Manifest = None,
        overwrite: Overwrite = False,
    ) -> None:
        """Grade photographs, and write their findings, lesion maps and report.html."""
        with running():
            from fundus_tf.workflows.explain import REPORT, explain

            inputs = find_inputs(paths)
            grader = to_grade(model, len(inputs))
            if keywords:
                grader.configure(keywords=_words(keywords))
            _finish(explain(grader, inputs, out, per_eye, overwrite, manifest), out / REPORT)

    @app.command()
    def gallery(
        paths: Photographs, out: Out, model: Model = None, overwrite: Overwrite = False
    ) -> None:
        """Show each map's strongest findings in gallery.html, so that you can name the maps."""
        with running():
            from fundus_tf.workflows.gallery import GALLERY, gallery

            inputs = find_inputs(paths)
            _finish(gallery(to_grade(model, len(inputs)), inputs, out, overwrite), out / GALLERY)

    @app.command()
    def name(
        keywords: Annotated[list[str], Argument(help="A name for each map, in order.")],
        out: NewModel,
        model: Model = None,
    ) -> None:
        """Save a copy of a model with names for its maps."""
        with running():
            _check_new_model(out)
            grader = method().load(model)
            grader.configure(keywords=_words(keywords[0]) if len(keywords) == 1 else keywords)
            _save(grader, out)

    @app.command()
    def calibrate(
        data: DataSets,
        out: NewModel,
        model: Model = None,
        sensitivity: Annotated[float, Option(help="The share of referable eyes to refer.")] = 0.9,
        split: Split = None,
        grade_column: GradeColumn = None,
        folder_label: FolderLabel = None,
        split_from_name: SplitFromName = None,
        images: Images = None,
    ) -> None:
        """Save a copy of a model with its probabilities and cut-offs fitted to your graded eyes."""
        with running():
            _check_new_model(out)
            from fundus_tf.workflows.calibrate import calibrate

            fitted, figures = calibrate(
                to_grade(model),
                data,
                sensitivity=sensitivity,
                split=split,
                grade_column=grade_column,
                folder_label=folder_label,
                split_from_name=split_from_name,
                images=images,
            )
            typer.echo("\n".join(calibration_lines(figures)))
            _save(fitted, out)

    @app.command()
    def train(
        data: DataSets,
        out: Out,
        recipe: Annotated[
            str | None, Option(help="fast or paper; with --from, adapt is the default.")
        ] = None,
        start: Annotated[
            str | None, Option("--from", help="A trained model to adapt, or the word shipped.")
        ] = None,
        seed: Seed = 0,
        epochs: Epochs = None,
        labels: Annotated[str, Option(help="The labels to learn, with commas between.")] = "",
        cache: Annotated[Path | None, Option(help="A cache of prepared images to share.")] = None,
        settings: Settings = None,
        grade_column: GradeColumn = None,
        folder_label: FolderLabel = None,
        split_from_name: SplitFromName = None,
        images: Images = None,
    ) -> None:
        """Train a model from image labels. Run the same command again to resume."""
        options = with_settings(
            settings, labels=_words(labels), seed=seed, cache=cache, epochs=epochs, start=start
        )
        with running():
            method().train(
                data,
                out,
                recipe,
                grade_column=grade_column,
                folder_label=folder_label,
                split_from_name=split_from_name,
                images=images,
                **options,
            )
            typer.echo(f"Wrote {out / 'model.keras'}")

    @app.command()
    def evaluate(
        data: DataSets,
        out: Out,
        model: Model = None,
        split: Split = None,
        match: Annotated[str, Option(help="Only file names with this regular expression.")] = "",
        faithfulness: Annotated[
            bool, Option(help="Whether to test the maps, which is slow.")
        ] = True,
        overwrite: Overwrite = False,
        grade_column: GradeColumn = None,
        folder_label: FolderLabel = None,
        split_from_name: SplitFromName = None,
        images: Images = None,
    ) -> None:
        """Measure a model on labelled photographs: their test set, if they have one."""
        with running():
            from fundus_tf.workflows.evaluate import evaluate

            metrics = evaluate(
                to_grade(model),
                data,
                out,
                split=split,
                match=match,
                faithfulness=faithfulness,
                overwrite=overwrite,
                grade_column=grade_column,
                folder_label=folder_label,
                split_from_name=split_from_name,
                images=images,
            )
            written = (f"Wrote {out / name}" for name in ("disagreements.html", "metrics.json"))
            typer.echo("\n".join([*metric_lines(metrics), *written]))
            if any(
                m["refused"] or m.get("ungradable", {}).get("refused") for m in metrics.values()
            ):
                raise typer.Exit(SOME_REFUSED)

    @app.command()
    def export(out: Out, model: Model = None) -> None:
        """Write the next version of a SavedModel for TF Serving."""
        with running():
            typer.echo(f"Wrote {method().load(model).export_for_serving(out)}")

    return app


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"explain-tf {importlib.metadata.version('explain-tf')}")
        raise typer.Exit


def _check_new_model(out: Path) -> None:
    if out.suffix != ".keras" or out.exists():
        raise InputError(f"--out must be a new file whose name ends in .keras, not {out}.")


def _save(model: LesionModel, out: Path) -> None:
    with atomic(out) as partial:
        model.save(partial)
    typer.echo(f"Wrote {out}")


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")] if text else []


def _finish(table: pd.DataFrame, result: Path) -> None:
    refusals = table["status"][table["status"] != Status.OK]
    reasons = "".join(
        f"\n  {count} refused: {why}" for why, count in refusals.value_counts().items()
    )
    typer.echo(f"Graded {len(table) - len(refusals)} of {len(table)}.{reasons}")
    typer.echo(f"Wrote {result.absolute()}")
    if len(refusals):
        raise typer.Exit(SOME_REFUSED)
