"""What the verbs print when they are done."""

from collections.abc import Iterator
from typing import Any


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


def _figures(figures: dict[str, Any], *names: str) -> str:
    interval = "{value:.3f} [{low:.3f}, {high:.3f}]"
    return ", ".join(
        f"{name} {interval.format(**figures[name]) if figures[name] else 'undefined'}"
        for name in names
    )
