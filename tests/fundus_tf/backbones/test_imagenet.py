import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
from safetensors.numpy import save

WEIGHTS = save({"weight": np.float32([7])})
DOWNLOAD = "from fundus_tf.backbones.imagenet import download; print(download('net')['weight'][0])"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", '"weights"')
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)


def test_weights_download_with_a_timeout_that_means_never(run_python, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        output = run_python(
            DOWNLOAD,
            HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}",
            HF_HUB_CACHE=str(tmp_path),
            HF_HUB_ETAG_TIMEOUT=str(10**9),
            no_proxy="127.0.0.1",
        )
        hub.shutdown()
    assert float(output) == 7
