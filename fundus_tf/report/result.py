"""An explanation that can show itself."""

from fundus_tf.inference.explanation import Explanation
from fundus_tf.report.pages import notebook_view


class Result(Explanation):
    """What `model.explain` returns."""

    def _repr_html_(self) -> str:
        return notebook_view(self)
