"""EyeWeS: any pretrained network, cut into a patch classifier that shows where it looks."""

from eyewes_tf.model import EyeWeS
from eyewes_tf.recipes import METHOD
from fundus_tf.utils.errors import InputError, Refused
from fundus_tf.workflows.calibrate import calibrate
from fundus_tf.workflows.evaluate import evaluate

load, train, RECIPES = METHOD.load, METHOD.train, METHOD.recipes

__all__ = [
    "METHOD",
    "RECIPES",
    "EyeWeS",
    "InputError",
    "Refused",
    "calibrate",
    "evaluate",
    "load",
    "train",
]
