"""What the verbs print when they are done."""

from collections.abc import Iterator
from typing import Any

_USELESS_SPECIFICITY = 0.5


def metric_lines(metrics: dict[str, Any]) -> Iterator[str]:
    """The main figures of `evaluate`, for each source."""
    for source, found in metrics.items():
        yield f"{source}: {found['photographs']} photographs, {found['refused']} refused"
        if marked := found.get("ungradable"):
            yield "  marked ungradable: {photographs} more, {refused} refused too".format(**marked)
        if lacking := found.get("labels_not_in_model"):
            yield f"  not scored, as the model lacks them: {', '.join(lacking)}"
        if grades := found.get("grades"):
            yield f"  {grades['eyes']} eyes: {_figures(grades, 'kappa', 'accuracy')}"
        for label, figures in found.get("labels", {}).items():
            yield f"  {label}: {_figures(figures, 'auc', 'sensitivity', 'specificity')}"
        if figures := found.get("referral"):
            yield f"  referral: {_figures(figures, 'sensitivity', 'specificity')}"
        if figures := found.get("lesions"):
            yield f"  lesions: {_figures(figures, 'precision', 'recall')}"
        if figures := found.get("faithfulness", {}).get("removal"):
            yield f"  removal: {_figures(figures, 'fall_marked', 'fall_random', 'fall_grad_cam')}"
        for lesion, figures in found.get("pixels", {}).items():
            yield f"  pixels, {lesion} ({figures['map']}): {_figures(figures, 'ap', 'auc')}"


def calibration_lines(figures: dict[str, Any]) -> Iterator[str]:
    """What `calibrate` changed, and what that costs."""
    yield "Referral of {eyes} eyes, {referable} of them with {label}, and 95% intervals:".format(
        **figures
    )
    for row in ("before", "after", "change"):
        yield f"  {row + ':':7} {_figures(figures[row], 'sensitivity', 'specificity')}"
    yield "The referral cut-off was {:.3g} and is {:.3g}.".format(*figures["referral_cutoffs"])
    yield (
        "The fit flatters these eyes. On new ones from the same camera, the sensitivity could be "
        f"as low as {figures['least_sensitivity']:.2f}."
    )
    if kept := figures["labels_with_few_eyes"]:
        yield f"Too few eyes to refit these decisions, which stay as they were: {', '.join(kept)}."
    if figures["after"]["specificity"]["value"] < _USELESS_SPECIFICITY:
        yield (
            "Warning: most eyes that need no referral now get one, because the model sees little "
            "or nothing in some referable eyes. Choose a lower --sensitivity, or adapt the model "
            "with train --from."
        )


def _figures(figures: dict[str, Any], *names: str) -> str:
    interval = "{value:.3f} [{low:.3f}, {high:.3f}]"
    return ", ".join(
        f"{name} {interval.format(**figures[name]) if figures[name] else 'undefined'}"
        for name in names
    )
