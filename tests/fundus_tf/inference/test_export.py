import http.server
import json
import pickle
import re
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from base64 import b64decode, b64encode
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from typer.testing import CliRunner

import explain_tf
import eyewes_tf
from fundus_commands.explain import app
from fundus_tf.images.scale import MISSCALED
from fundus_tf.utils.errors import Status
from tests import forms
from tests.pictures import encoded, retina, tiny_explain

# As TF Serving loads it: a session, in a process that can't import this project.
SERVE = """
import pickle, sys
sys.modules.update(dict.fromkeys(["fundus_tf", "explain_tf", "eyewes_tf"]))
import tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signatures = tf.compat.v1.saved_model.loader.load(session, ["serve"], sys.argv[1]).signature_def
    responses = []
    for name, value in pickle.load(open(sys.argv[2], "rb")):
        (feed,) = signatures[name].inputs.values()
        fetches = {key: tensor.name for key, tensor in signatures[name].outputs.items()}
        responses.append(session.run(fetches, {feed.name: value}))
pickle.dump(responses, open(sys.argv[2], "wb"))
"""


@pytest.fixture
def serve(run_python, tmp_path):
    def serve(folder, requests):
        (tmp_path / "requests").write_bytes(pickle.dumps(requests))
        run_python(SERVE, folder, tmp_path / "requests")
        return pickle.loads((tmp_path / "requests").read_bytes())

    return serve


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model, folder = tiny_explain(160), tmp_path_factory.mktemp("serving")
    (folder / "6").mkdir()
    model.configure(referral_cutoff=0.1)
    return model, model.export_for_serving(folder)


def assert_blank(response, row):
    for name, values in response.items():
        if values.dtype != object and name != "model_version":
            assert (values[row] == -1).all(), name


def test_the_command_python_and_the_savedmodel_agree_on_every_form(exported, serve, tmp_path):
    model, folder = exported
    files = forms.EXACT | forms.LOSSY | forms.REFRAMED
    files |= {name: data for name, (data, _) in forms.REFUSED.items()}
    (eyes := tmp_path / "eyes").mkdir()
    for name, data in files.items():
        (eyes / name).write_bytes(data)
    model.save(tmp_path / "m.keras")
    arguments = ["predict", eyes, "--model", tmp_path / "m.keras", "--out", tmp_path / "out"]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    command = pd.read_csv(tmp_path / "out/predictions.csv", index_col="image").loc[list(files)]
    python = model.grade(eyes).set_index("image").loc[list(files)]
    reasons = {name: reason for name, (_, reason) in forms.REFUSED.items()}
    assert python["status"].to_dict() == dict.fromkeys(files, Status.OK) | reasons
    assert command["status"].to_dict() == python["status"].to_dict()
    np.testing.assert_allclose(command.filter(like="p_"), python.filter(like="p_"), atol=1e-5)

    (response,) = serve(folder, [("explain", list(files.values()))])
    for row, name in enumerate(files):
        is_served = name.endswith((".jpg", ".png"))
        status = python["status"][name] if is_served else Status.UNREADABLE
        assert response["status"][row].decode() == status, name
        if status != Status.OK:
            assert_blank(response, row)
            continue
        result = model.explain(eyes / name)
        found = response["probabilities"][row]
        tolerance = 5e-3 if name == "cmyk.jpg" else 1e-4  # the decoders round CMYK differently
        np.testing.assert_allclose(found, result.probabilities, atol=tolerance, err_msg=name)
        assert result.quality == pytest.approx(python["quality"][name], abs=1e-5)
        assert response["quality"][row] == pytest.approx(result.quality, abs=0.02)
        assert response["grade"][row] == python["grade"][name] == command["grade"][name]
        # A map shows a missed rotation, which a tiny model's probabilities hardly do.
        lesions = cv2.imdecode(np.frombuffer(response["maps_bytes"][row, 0], "uint8"), -1)
        assert np.abs(lesions.astype(int) - result.lesion_map()).mean() < 100, name


def test_the_folder_names_the_numbers(exported):
    model, folder = exported
    assert (
        json.loads((folder / "assets.extra/model.json").read_text("utf-8")).items()
        >= {
            "labels": ["mild", "moderate", "severe", "pdr"],
            "keywords": ["pattern 2", "pattern 3"],
            "cutoffs": [0.5] * 4,
            "referral_cutoff": 0.1,
            "model_id": model.identity(),
        }.items()
    )


def test_prepared_images_on_another_scale_are_refused(exported):
    eye = exported[0].preparation.read(retina())[1].astype("float32")
    batch = np.stack([eye, eye / 255, eye / 127.5 - 1, eye * np.nan])
    loaded = tf.saved_model.load(exported[1])
    found = loaded.signatures["prepared"](images=tf.constant(batch))
    response = {name: values.numpy() for name, values in found.items()}
    assert response["status"].astype(str).tolist() == [Status.OK, *[MISSCALED] * 3]
    assert_blank(response, slice(1, None))


@pytest.mark.parametrize("room", [1_000, 400_000])
def test_a_full_disk_gives_a_plain_error_and_leaves_no_version(exported, tmp_path, room):
    resource = pytest.importorskip("resource")  # not on Windows
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"^Could not write to \S+: File too large$"):
            exported[0].export_for_serving(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name for path in tmp_path.iterdir()} <= {".lock"}


def test_a_mixed_batch_gives_what_python_gives(exported, serve, tmp_path):
    model, folder = exported
    eye, huge = retina(), bytearray(encoded(retina(), ".png"))
    huge[16:24] = (20_000).to_bytes(4) * 2
    good = [
        encoded(eye),
        forms.LOSSY["exif.jpg"],
    ]
    bad = {
        b"": "damaged",
        encoded(eye * 0): "too dark",
        bytes(huge): "too large",
    }
    results = []
    for data in good:
        (tmp_path / "eye").write_bytes(data)
        results.append(model.explain(tmp_path / "eye"))
    batch = [*bad, *good]
    default, explained, prepared, hopeless = serve(
        folder,
        [
            ("serving_default", batch),
            ("explain", batch),
            ("prepared", model.prepare([tmp_path / "eye"])),
            ("explain", [b"x"]),
        ],
    )
    for row, reason in enumerate(bad.values()):
        assert default["status"][row].decode().startswith(reason)
        assert_blank(default, row)
    for row, result in enumerate(results, len(bad)):
        np.testing.assert_allclose(default["probabilities"][row], result.probabilities, atol=1e-3)
        np.testing.assert_allclose(default["clue_strengths"][row], result.clue_strengths, atol=1e-2)
        assert default["grade"][row] == result.grade
        assert (default["refer"][row], default["borderline"][row]) == (
            result.refer,
            result.borderline,
        )
        assert default["clue_positions"][row].tolist() == [[c.x, c.y] for c in sorted(result.clues)]
        lesions = cv2.imdecode(np.frombuffer(explained["maps_bytes"][row, 0], "uint8"), -1)
        assert np.abs(lesions.astype(int) - result.lesion_map()).mean() < 100
    np.testing.assert_allclose(prepared["probabilities"][0], results[-1].probabilities, atol=1e-5)
    assert hopeless["grade"].tolist() == [-1]
    for response in (default, explained, prepared):
        assert (response["model_version"][0], response["model_id"][0].decode()) == (
            7,
            model.identity(),
        )


def test_the_rest_rules_hold(exported):
    signatures = tf.saved_model.load(exported[1]).signatures
    assert set(signatures) == {"serving_default", "explain", "prepared"}
    assert list(signatures["serving_default"].structured_input_signature[1]) == ["image_bytes"]
    for signature in signatures.values():
        for name, output in signature.structured_outputs.items():
            assert output.shape[0] is None
            assert output.dtype in (tf.float32, tf.int32, tf.string)
            assert name.endswith("_bytes") == name.startswith("maps")
    assert b"PyFunc" not in (exported[1] / "saved_model.pb").read_bytes()


def test_the_documented_client_runs_against_a_stand_in_server(exported, tmp_path, monkeypatch):
    loaded = tf.saved_model.load(exported[1])

    def as_json(name, value):
        if name.endswith("_bytes"):
            return [{"b64": b64encode(data).decode()} for data in value]
        return value.decode() if isinstance(value, bytes) else value.tolist()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            batch = tf.constant([b64decode(instance["b64"]) for instance in request["instances"]])
            found = loaded.signatures[request["signature_name"]](image_bytes=batch)
            row = {name: as_json(name, values.numpy()[0]) for name, values in found.items()}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": [row]}, allow_nan=False).encode())

    page = (Path(__file__).parents[3] / "docs/serving.md").read_text("utf-8")
    client = re.search(r"```python\n(.*?)```", page, re.S)[1]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("eye.jpg").write_bytes(encoded(retina()))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        exec(client.replace("localhost:8501", f"127.0.0.1:{server.server_port}"), {})
    assert cv2.imread("lesions.png", cv2.IMREAD_UNCHANGED).shape == (480, 480)


def test_there_is_a_warm_up_request_for_each_signature(exported):
    records = tf.data.TFRecordDataset([exported[1] / "assets.extra/tf_serving_warmup_requests"])
    for record, name in zip(records, ("serving_default", "explain", "prepared"), strict=True):
        assert record.numpy()[0] == 6 << 3 | 2  # PredictionLog.predict_log
        assert name.encode() in record.numpy()[:40]


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_shipped_models_serve_real_photographs(package, real_data, serve, tmp_path):
    paths = (
        sorted((real_data / "awkward").glob("*.jp*g"))
        + sorted((real_data / "idrid").rglob("*.jpg"))[::40]
    )
    model = package.load()
    table = model.grade(paths)
    requests = [("serving_default", [path.read_bytes() for path in paths])]
    (response,) = serve(model.export_for_serving(tmp_path / "serving"), requests)
    assert response["status"].astype(str).tolist() == table["status"].tolist()
    np.testing.assert_allclose(
        response["probabilities"], table.filter(like="p_").fillna(-1), atol=0.02
    )


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="TF Serving is not on PATH")
def test_tf_serving_answers_over_rest(exported, tmp_path):
    model, folder = exported
    shutil.copytree(folder, tmp_path / "models/1")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        rest, grpc = a.getsockname()[1], b.getsockname()[1]
    options = [
        f"--rest_api_port={rest}",
        f"--port={grpc}",
        f"--model_base_path={tmp_path / 'models'}",
    ]
    instances = [{"b64": b64encode(data).decode()} for data in (encoded(retina()), b"broken")]
    request = urllib.request.Request(
        f"http://127.0.0.1:{rest}/v1/models/default:predict",
        json.dumps({"instances": instances}).encode(),
    )
    server = subprocess.Popen(["tensorflow_model_server", *options])
    try:
        for _ in range(120):
            try:
                good, bad = json.load(urllib.request.urlopen(request))["predictions"]
                break
            except OSError:
                time.sleep(0.5)
    finally:
        server.kill()
    (tmp_path / "eye").write_bytes(encoded(retina()))
    np.testing.assert_allclose(
        good["probabilities"], model.explain(tmp_path / "eye").probabilities, atol=0.02
    )
    assert bad["grade"] == -1
