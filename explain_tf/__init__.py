"""ExplAIn: grades that follow from lesion maps, learnt from image labels alone."""

from explain_tf.model import ExplAIn
from explain_tf.recipes import METHOD
from fundus_tf.utils.errors import InputError, Refused
from fundus_tf.workflows.calibrate import calibrate
from fundus_tf.workflows.evaluate import evaluate

load, train, RECIPES = METHOD.load, METHOD.train, METHOD.recipes

__all__ = [
    "METHOD",
    "RECIPES",
    "ExplAIn",
    "InputError",
    "Refused",
    "calibrate",
    "evaluate",
    "load",
    "train",
]
