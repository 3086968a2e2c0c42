"""Eyes with coloured spots, and models wired to find them, so that a test knows each result."""

import cv2
import keras
import numpy as np
from keras import layers

from explain_tf import ExplAIn
from eyewes_tf import EyeWeS
from tests.pictures import retina

SIZE = 64
MODERATE, SEVERE = (0, 0, 255), (0, 255, 0)  # to EyeWeS, both are DR


def spotted(colour=None, side=200, at=(0.6, 0.4)):
    eye = retina(side).copy()
    centre = round(at[0] * side), round(at[1] * side)
    return cv2.circle(eye, centre, side // 30, colour, -1) if colour else eye


def spot_explain():
    images, features = keras.Input((SIZE, SIZE, 3)), keras.Input((SIZE, SIZE, 3))
    encoder = keras.Model(images, [layers.Identity()(images), layers.Identity()(images)])
    unused, colours = keras.Input((SIZE, SIZE, 3)), layers.Conv2D(3, 1)
    decoder = keras.Model([features, unused], colours(features + 0 * unused))
    kernel = 0.1 * np.float32([[0, -1, -1], [0, 0, 1], [0, 1, 0]])
    colours.set_weights([kernel[None, None], np.float32([8, 0, 0])])
    model = ExplAIn(networks=(encoder, decoder), preparation="field", ordered_rules=True)
    model.rule.set_rules(np.float32([[7, 7, 0, 0], [9, 9, 9, 0]]), np.float32([-3, -4, -5, -6]))
    model.configure(keywords=["dots", "blots"], referral_cutoff=0.1)
    return model


def spot_eyewes():
    images, colours = keras.Input((SIZE, SIZE, 3)), layers.Conv2D(1, 1)
    features = keras.Model(images, colours(images))
    colours.set_weights([np.float32([-2, 1, 1]).reshape(1, 1, 3, 1), np.zeros(1)])
    head = keras.Sequential([keras.Input((SIZE, SIZE, 1)), layers.Conv2D(1, 1)])
    head.set_weights([np.full((1, 1, 1, 1), 0.1), np.full(1, -8)])
    model = EyeWeS(networks=(features, head), preparation="field")
    model.configure(referral_cutoff=0.1)
    return model
