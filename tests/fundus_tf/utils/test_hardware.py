import numpy as np
import pytest

from fundus_tf.models import base
from tests.pictures import planted, tiny_explain, tiny_eyewes

EXPLAINING = """
import numpy as np
from skimage.data import retina
import explain_tf, eyewes_tf
for package in (explain_tf, eyewes_tf):
    model = package.load()
    image = model.explain(retina()).image[None].astype(np.float32)
    model.traced("grad_cam")(image)
"""


def test_onednn_runs_no_convolution_with_its_reference_code(run_python):
    log = run_python(EXPLAINING, TF_ENABLE_ONEDNN_OPTS="1", ONEDNN_VERBOSE="1")
    kernels = [
        line.split(",convolution,")[1] for line in log.splitlines() if ",convolution," in line
    ]
    if not kernels:
        pytest.skip("this TensorFlow has no oneDNN")
    assert not [kernel for kernel in kernels if kernel.startswith("ref")]


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
@pytest.mark.parametrize("method", ["scores", "lesion_maps", "grad_cam"])
def test_an_image_gets_the_same_result_with_company(monkeypatch, build, method):
    monkeypatch.setattr(base, "stalls_on_one_image", lambda: True)
    model, images = build(), planted(3)[0].astype(np.float32)
    for batch in (images[:1], images):
        plain = getattr(model, method)(batch)
        np.testing.assert_allclose(model.traced(method)(batch), plain, atol=1e-4)
