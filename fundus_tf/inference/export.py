"""A versioned SavedModel for TF Serving. It needs TensorFlow alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf
from filelock import FileLock
from google.protobuf.wrappers_pb2 import BytesValue

from fundus_tf.backbones.streamline import streamlined
from fundus_tf.images.scale import MISSCALED, is_misscaled
from fundus_tf.inference.explanation import framed_maps, pixel_positions
from fundus_tf.inference.graph_decode import decode
from fundus_tf.models.base import Evidence, LesionModel, through
from fundus_tf.utils.errors import Status
from fundus_tf.utils.graphs import frozen, subgraph
from fundus_tf.utils.writing import atomic, write_json

Tensors = dict[str, tf.Tensor]

_WITHOUT_GRADIENTS = tf.saved_model.SaveOptions(experimental_custom_gradients=False)


def export(model: LesionModel, folder: Path) -> Path:
    """Write `model` to `folder/<next version>`, and return that path.

    The version appears whole, since a server may be watching. If it can't be written, an OSError
    says why, and nothing of it is left.
    """
    model.check_weights()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        version = 1 + max((int(p.name) for p in folder.iterdir() if p.name.isdecimal()), default=0)
        signatures, size = _Signatures(model, version), model.image_size
        encoded = [tf.TensorSpec([None], tf.string, "image_bytes")]
        prepared = [tf.TensorSpec([None, size, size, 3], tf.float32, "images")]
        archive = keras.export.ExportArchive()
        archive.add_endpoint("serving_default", signatures.serving_default, encoded)
        archive.add_endpoint("explain", signatures.explain, encoded)
        archive.add_endpoint("prepared", signatures.prepared, prepared)
        with atomic(folder / str(version)) as partial:
            try:
                archive.write_out(str(partial), _WITHOUT_GRADIENTS, verbose=False)
                _write_warm_up(partial / "assets.extra" / "tf_serving_warmup_requests", size)
                write_json(partial / "assets.extra" / "model.json", _description(model))
            except tf.errors.OpError as error:  # TensorFlow's stand-in for OSError
                cause = error.message.rpartition("; ")[2].partition("\n")[0].partition(" [Op")[0]
                raise OSError(f"Could not write to {folder}: {cause}") from error
    return folder / str(version)


class _Signatures:
    def __init__(self, model: LesionModel, version: int) -> None:
        self.model, self.version, self.identity = model, version, model.identity()
        networks = [streamlined(network, learns=False) for network in model.chain()]

        def evidence(images: tf.Tensor) -> Evidence:
            return model.evidence(through(networks, images))

        # Traced once and shared, which keeps the file small and quick to load.
        self._evidence = frozen(evidence, tf.TensorSpec((1, *model.input_shape[1:])))
        self._prepare = tf.function(
            self._from_file, [tf.TensorSpec([], tf.string)], autograph=False
        )

    def serving_default(self, image_bytes: tf.Tensor) -> Tensors:
        return self._respond(self._prepare, image_bytes, with_maps=False)

    def explain(self, image_bytes: tf.Tensor) -> Tensors:
        return self._respond(self._prepare, image_bytes, with_maps=True)

    def prepared(self, images: tf.Tensor) -> Tensors:
        return self._respond(self._from_image, images, with_maps=False)

    def _from_image(self, image: tf.Tensor) -> Tensors:
        return {
            "image": image,
            "crop": tf.constant([0.0, 0.0, 1.0, 1.0]),
            "size": tf.fill([2], self.model.image_size),
            "status": tf.where(is_misscaled(image[None])[0], MISSCALED, str(Status.OK)),
            "quality": tf.constant(-1.0),
        }

    def _from_file(self, data: tf.Tensor) -> Tensors:
        @subgraph(tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.int32))
        def read(data: tf.Tensor, needed: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
            pixels, size, decoded = decode(data, needed)
            found, is_decoded = self.model.preparation(pixels), decoded == str(Status.OK)
            return tf.where(is_decoded & (tf.shape(pixels)[1] < size[0]), found.needed, 0), {
                "image": found.image,
                "crop": found.crop,
                "size": size,
                "status": tf.where(is_decoded, found.status, decoded),
                "quality": tf.where(found.quality >= 0, found.quality, -1.0),
            }

        again, item = read(data, self.model.image_size)
        return tf.cond(again > 0, lambda: read(data, again)[1], lambda: item)

    def _respond(
        self, prepare: Callable[[tf.Tensor], Tensors], batch: tf.Tensor, with_maps: bool
    ) -> Tensors:
        settings, thresholds = self.model.settings, self.model.settings.thresholds
        labels, clues = len(settings.labels), len(settings.keywords)
        blanks = {  # not NaN, which JSON lacks
            "probabilities": np.full(labels, -1, np.float32),
            "biases": np.full(labels, -1, np.float32),
            "clue_strengths": np.full((clues, labels), -1, np.float32),
            "clue_peaks": np.full(clues, -1, np.float32),
            "clue_positions": np.full((clues, 2), -1, np.int32),
            "quality": np.float32(-1),
            "decisions": np.full(labels, -1, np.int32),
            **({"grade": np.int32(-1)} if settings.labels.scale else {}),
            **dict.fromkeys(thresholds.screening(np.zeros(labels, np.float32)), np.int32(-1)),
            **({"maps_bytes": [b""] * (1 + clues)} if with_maps else {}),
        }
        refused = {name: tf.constant(value) for name, value in blanks.items()}

        def graded(item: Tensors) -> Tensors:
            evidence = Evidence(*self._evidence(tf.cast(item["image"], tf.float32)[None]))
            probabilities = evidence.probabilities[0]
            results = {
                "probabilities": probabilities,
                "quality": item["quality"],
                "biases": evidence.biases,
                "clue_strengths": evidence.clue_strengths[0],
                "clue_peaks": evidence.peaks[0],
                "clue_positions": pixel_positions(
                    evidence.positions[0], item["crop"], item["size"]
                ),
                "decisions": tf.cast(thresholds.decisions(probabilities), tf.int32),
                **({"grade": thresholds.grade(probabilities)} if "grade" in refused else {}),
                **thresholds.screening(probabilities),
            }
            if with_maps:
                maps = tf.concat([1 - evidence.maps[0, ..., :1], evidence.maps[0, ..., 1:]], -1)
                framed = tf.transpose(framed_maps(maps, item["crop"], item["size"]), [2, 0, 1])
                results["maps_bytes"] = tf.io.encode_png(framed[..., None], compression=1)
            return {name: tf.ensure_shape(results[name], refused[name].shape) for name in refused}

        def respond(photograph: tf.Tensor) -> Tensors:
            item = prepare(photograph)
            is_ok = item["status"] == str(Status.OK)
            results = tf.cond(is_ok, lambda: graded(item), lambda: refused)
            return results | {"status": item["status"]}

        # Decoding takes one photograph at a time, so in one loop the network has the other cores.
        kinds = tf.nest.map_structure(tf.TensorSpec.from_tensor, refused) | {"status": tf.string}
        response = tf.map_fn(respond, batch, fn_output_signature=kinds, parallel_iterations=4)
        shape = tf.shape(response["status"])
        return response | {
            "model_version": tf.fill(shape, self.version),
            "model_id": tf.fill(shape, self.identity),
        }


def _description(model: LesionModel) -> dict[str, Any]:
    """What a client needs to put names to the numbers."""
    settings, labels = model.settings, model.settings.labels
    return {
        "method": model.method_name,
        "model_id": model.identity(),
        "image_size": model.image_size,
        "labels": labels,
        "grades": labels.grade_names if labels.scale else None,
        "keywords": settings.keywords,
        "cutoffs": [float(cutoff) for cutoff in settings.cutoffs],
        "referral_label": None if labels.referable is None else labels[labels.referable],
        "referral_cutoff": settings.referral_cutoff and float(settings.referral_cutoff),
    }


def _write_warm_up(path: Path, size: int) -> None:
    """One request per signature, as the PredictionLog records that TF Serving replays on load."""
    from skimage.data import retina

    photograph = [cv2.imencode(".jpg", retina()[::2, ::2, ::-1])[1].tobytes()]
    requests = [
        ("serving_default", "image_bytes", photograph),
        ("explain", "image_bytes", photograph),
        ("prepared", "images", np.full((1, size, size, 3), 128, np.float32)),
    ]
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, name, value in requests:
            tensor = tf.make_tensor_proto(value).SerializeToString()
            model_spec = _field(3, signature.encode())
            request = _field(1, model_spec) + _field(
                2, _field(1, name.encode()) + _field(2, tensor)
            )
            writer.write(_field(6, _field(1, request)))  # PredictionLog.predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field. TF Serving's own classes would pin TensorFlow back."""
    message = BytesValue(value=content).SerializeToString()  # the same, as field 1
    return bytes([number << 3 | 2]) + message[1:]
