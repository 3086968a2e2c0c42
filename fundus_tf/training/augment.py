"""Random changes to prepared images, through imgaug."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from fundus_tf.backbones.libraries import augmenters


@dataclass(frozen=True)
class Augmentation:
    """The ranges of each change. The defaults are those of ExplAIn §4.2."""

    rotation: float = 360.0  # degrees
    translation: float = 0.15
    scale: tuple[float, float] = (0.8, 1.2)
    vertical_flip: bool = False
    noise: float = 0.05  # the greatest standard deviation, as a share of the intensity range
    contrast: tuple[float, float] = (0.75, 1.25)
    channel_contrast: float = 0.0  # how far the colours' contrasts differ, as between cameras
    defocus: float = 0.0  # the share of images that are as blurred as the quality check allows
    softening: float = 0.0  # the share of the others that are blurred and compressed
    sharpening: float = 0.0  # the share of the rest that get crisper, with a sensor's noise
    colour_balance: float = 0.0  # the share of images that are balanced

    def __call__(self, image: np.ndarray, fill: int, seed: int) -> np.ndarray:
        """One changed copy of `image`. It depends on `seed` alone, whichever thread asks."""
        return self.with_lesions(image, None, fill, seed)[0]

    def with_lesions(
        self, image: np.ndarray, lesions: np.ndarray | None, fill: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The same, with the pixels' labels moved along."""
        random = np.random.default_rng(seed)
        if random.random() < self.colour_balance:
            image = balance_colours(image)
        if self.defocus and random.random() < self.defocus:
            image = cv2.GaussianBlur(image, (0, 0), len(image) / 200 * random.uniform(0.25, 1))
        elif random.random() < self.softening:
            image = _soften(image, random)
        elif self.sharpening and random.random() < self.sharpening:
            image = _sharpen(image, fill, random)
        for step in self._steps(fill, random):
            if lesions is None:
                image = step.augment_image(image)
            else:
                unsigned = lesions.view(np.uint8)[None, ..., None]  # imgaug refuses UNKNOWN's −1
                image, unsigned = step(image=image, segmentation_maps=unsigned)
                lesions = unsigned[0, ..., 0].view(np.int8)
        return image, lesions

    def _steps(self, fill: int, random: np.random.Generator) -> list[Any]:
        iaa = augmenters()
        shift = (-self.translation, self.translation)
        steps = [
            iaa.Fliplr(0.5, seed=random),
            iaa.Affine(
                rotate=(0, self.rotation),
                translate_percent={"x": shift, "y": shift},
                scale=random.uniform(*self.scale),
                cval=fill,
                seed=random,
            ),
        ]
        if self.vertical_flip:
            steps.append(iaa.Flipud(0.5, seed=random))
        if self.noise:  # a network that has only seen noisy images fails on clean ones
            steps.append(iaa.AdditiveGaussianNoise(scale=(0, self.noise * 255), seed=random))
        if self.contrast != (1, 1):
            steps.append(iaa.LinearContrast(self.contrast, seed=random))
        if self.channel_contrast:
            spread = (1 - self.channel_contrast, 1 + self.channel_contrast)
            steps.append(iaa.LinearContrast(spread, per_channel=True, seed=random))
        return steps


# Noise would drown microaneurysms, and large shifts can push an eye's only lesion out of view.
ACROSS_CAMERAS = Augmentation(
    translation=0.05,
    scale=(0.9, 1.15),
    noise=0,
    contrast=(0.7, 1.3),
    channel_contrast=0.2,
    softening=0.2,
    sharpening=0.3,
)
# Photographs that are poor, but not so poor that they are refused.
POOR_VIEWS = replace(ACROSS_CAMERAS, contrast=(0.45, 1.3), defocus=0.2)


def balance_colours(image: np.ndarray) -> np.ndarray:
    """Savelli et al. 2017: dehazing the inverted image divides by the local brightest channel."""
    side = max(len(image) // 32, 3)
    brightest = cv2.dilate(np.maximum.reduce(cv2.split(image)), np.ones((side, side), np.uint8))
    illumination = np.maximum(cv2.blur(brightest, (2 * side, 2 * side)), 25)
    return cv2.divide(image, cv2.merge([illumination] * 3), scale=255)


def _soften(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """What a poorer lens and a smaller file leave of a photograph."""
    blurred = cv2.GaussianBlur(image, (5, 5), random.uniform(0.3, 1.0))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 90))]
    return cv2.imdecode(cv2.imencode(".jpg", blurred, quality)[1], cv2.IMREAD_COLOR)


def _sharpen(image: np.ndarray, fill: int, random: np.random.Generator) -> np.ndarray:
    """What a crisper camera adds: fine detail and grain, which can pass for microaneurysms."""
    blurred, amount = cv2.GaussianBlur(image, (0, 0), random.uniform(0.8, 2)), random.uniform(0, 1)
    grain = random.standard_normal(image.shape, np.float32) * (image != fill)
    sharp = cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)
    return cv2.add(sharp, grain * np.float32(random.uniform(0, 6)), dtype=cv2.CV_8U)
