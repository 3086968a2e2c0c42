"""What lets the same training code run on one device, several, or several machines."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from fundus_tf.utils.parallel import prefetched


def default_strategy() -> tf.distribute.Strategy:
    """The strategy in scope, else the cluster in TF_CONFIG, else all GPUs, else one device."""
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy()
    if tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec().jobs:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process writes the outputs."""
    return strategy.cluster_resolver is None or strategy.extended.should_checkpoint


def on_replicas(strategy: tf.distribute.Strategy, function: Callable) -> Callable:
    """`function` as one graph that every replica runs on its share of the arguments."""
    return tf.function(lambda *values: strategy.run(function, values), autograph=False)


def distributed_batches(
    strategy: tf.distribute.Strategy,
    items: Sequence[Any],
    load: Callable[[Sequence[Any]], Any],
    batch_size: int,
) -> Iterator[Any]:
    """Whole batches of loaded items. Each process loads only its own replicas' shares."""
    spread = strategy.experimental_distribute_values_from_function
    share = batch_size // strategy.num_replicas_in_sync
    local = strategy.experimental_local_results(spread(lambda c: c.replica_id_in_sync_group))

    def load_batch(start: int) -> dict[int, Any]:
        shares = {r: items[start + r * share : start + (r + 1) * share] for r in map(int, local)}
        return {replica: load(chosen) for replica, chosen in shares.items()}

    for batch in prefetched(load_batch, range(0, len(items), batch_size)):
        yield spread(
            lambda c, batch=batch: tf.nest.map_structure(
                tf.constant, batch[c.replica_id_in_sync_group]
            )
        )


def all_agree(strategy: tf.distribute.Strategy, text: str) -> bool:
    """Whether every process passed the same text."""
    ours = tf.constant([zlib.crc32(text.encode())], tf.int64)
    spread = strategy.experimental_distribute_values_from_function(lambda _: ours)
    return bool(np.all(strategy.gather(spread, axis=0) == ours))
