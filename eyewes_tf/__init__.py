"""EyeWeS: any pretrained network, cut into a patch classifier that shows where it looks."""

from eyewes_tf.model import EyeWeS
from eyewes_tf.recipes import METHOD
from fundus_tf.utils.errors import InputError, Refused

load, train, evaluate, RECIPES = METHOD.load, METHOD.train, METHOD.evaluate, METHOD.recipes

__all__ = ["METHOD", "RECIPES", "EyeWeS", "InputError", "Refused", "evaluate", "load", "train"]
