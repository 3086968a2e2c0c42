"""ExplAIn's losses by name: those of Eq. 10, and those that give each map a type of lesion."""

from collections.abc import Mapping
from functools import cached_property

from keras import KerasTensor as Tensor
from keras import ops

from explain_tf import lesion_types, losses
from fundus_tf.labels.labels import ICDR_LABELS, UNKNOWN
from fundus_tf.models.objective import Losses


class ExplAInLosses(Losses):
    """Without the primary loss, the model is a plain classifier: encoder and auxiliary head."""

    @cached_property
    def features(self) -> list[Tensor]:
        """e(I)."""
        return self.run("encoder", self.images)

    @cached_property
    def maps(self) -> Tensor:
        """P (Eq. 1)."""
        return self.model.softmax(self.run("decoder", self.features))

    @cached_property
    def cells(self) -> Tensor:
        """The maps' peaks on a coarse grid, which are much cheaper to go on with."""
        return lesion_types.cell_peaks(self.maps)

    @cached_property
    def auxiliary_logits(self) -> Tensor:
        """Of c' (Eq. 6)."""
        pooling, dense = self.model.auxiliary_head.layers
        return ops.matmul(pooling(self.features[-1]), dense.kernel) + dense.bias

    @cached_property
    def logits(self) -> Tensor:
        """Of the rules, or of the auxiliary head where those are not trained."""
        if "primary" not in self.objective.losses:
            return self.auxiliary_logits
        peaks = self.model.max_summary(self.cells)
        if "proliferation" in self.objective.losses:
            peaks = lesion_types.with_rare_types_fixed(peaks)
        return self.model.rule.logits(peaks)

    @property
    def factors(self) -> Mapping[str, float]:
        """α, β and γ of Eq. 10."""
        model = self.model
        return {"auxiliary": model.alpha, "occlusion": model.beta, "sparsity": model.gamma}

    def primary(self) -> Tensor:
        """Eq. 7."""
        if not self.model.distillation:
            return super().primary()
        teacher = ops.stop_gradient(ops.sigmoid(self.auxiliary_logits))
        return self.compiled_loss(self.labels + self.model.distillation * (teacher - self.labels))

    def auxiliary(self) -> Tensor:
        """Eq. 7 for the auxiliary head."""
        return self.cross_entropy(self.auxiliary_logits)

    def occlusion(self) -> Tensor:
        """Eq. 8. The occluded pass must not move the batch-norm statistics."""
        encoder = self.objective.parts["encoder"]
        occluded = encoder(losses.occlude(self.images, self.maps), training=False)[-1]
        loss = losses.local_occlusion_loss if self.model.local_occlusion else losses.occlusion_loss
        return loss(self.model.auxiliary_head, occluded)

    def sparsity(self) -> Tensor:
        """Eq. 9."""
        if self.model.contrast_sparsity:
            return losses.contrast_sparsity_loss(self.maps, self.images, self.labels)
        return losses.sparsity_loss(self.maps)

    def painted(self) -> Tensor:
        """Each lesion, painted or found by a teacher, belongs in the map of its type."""
        rows = ops.any(self.lesions != UNKNOWN, axis=(1, 2))
        total = ops.sum(lesion_types.painted_loss(self.maps[rows], self.lesions[rows]))
        return total / ops.cast(ops.size(rows), "float32")

    def healthy(self) -> Tensor:
        """Nothing in a healthy eye is a lesion."""
        return lesion_types.healthy_loss(self.cells, self.labels)

    def proliferation(self) -> Tensor:
        """The map of proliferation peaks in proliferative eyes alone."""
        if not self.model.settings.labels.is_icdr:
            return ops.zeros(())
        return lesion_types.proliferation_loss(self.cells, self.labels[:, ICDR_LABELS.index("pdr")])
