"""The network as plain arrays: how it starts, and what it predicts. Nothing here needs torch."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from chainforest.core.blocks import row_blocks
from chainforest.standard.tabm.inputs import Inputs, Rows

LEAST_EMBEDDING, MOST_EMBEDDING = 4, 8  # twice as many in a wide network
WIDE = 256  # units
TRUSTED_ROWS = 50  # a category of far fewer starts near zero, where the unseen ones stay
CACHED_CELLS = 2**17


class Size(NamedTuple):
    n_members: int
    hidden_size: int
    n_layers: int


@dataclass(frozen=True, eq=False)
class Network:
    """The mini variant: each member has its own `adapters`, which multiply the inputs, and its own
    `heads` and `priors`. All share the embeddings (`lines`, `bins`, `categories`) and the layers.

    Sparse or very wide inputs are first projected, once for all members, by `from_embedded` and
    `from_plain`.
    """

    weights: dict[str, np.ndarray]

    @classmethod
    def drawn(cls, size: Size, inputs: Inputs, rows: Rows, priors: np.ndarray, seed: int) -> Self:
        """`priors` are the logits that know nothing of a row."""
        random, (n_members, width, depth) = np.random.default_rng(seed), size

        def uniform(fan_in: float, *shape: int) -> np.ndarray:
            return (2 * random.random(shape, np.float32) - 1) / float(np.sqrt(max(fan_in, 1)))

        n_quantities, n_tokens, n_plain = (part.shape[1] for part in rows)
        n_embedded, counts = n_quantities + n_tokens, inputs.tokens.counts[:, None]
        room = max(WIDE, 2 * width)
        longest = MOST_EMBEDDING * (1 + (width > WIDE))
        length = int(np.clip((room - n_plain) // max(n_embedded, 1), LEAST_EMBEDDING, longest))
        weights = {
            "lines": uniform(length, n_quantities, 1, length),
            "bins": np.zeros((n_quantities, inputs.slopes.shape[2], length)),
            "categories": uniform(4, len(counts), length) * counts / (counts + TRUSTED_ROWS),
        }
        lengths = np.repeat([length, 1], [n_embedded, n_plain])
        if sparse.issparse(rows.plain) or lengths.sum() > 2 * room:
            filled = n_embedded * length + rows.plain.size / len(rows.tokens)
            weights["from_embedded"] = uniform(filled, n_embedded * length, width)
            weights["from_plain"] = uniform(filled, n_plain, width)
            lengths = np.ones(width, int)
        # One factor for all of a column's embedding, so that members favour different columns.
        weights["adapters"] = random.normal(size=(n_members, 1, len(lengths))).repeat(lengths, 2)
        for layer, fan_in in enumerate([lengths.sum(), *[width] * (depth - 1)]):
            weights[f"layer{layer}"] = uniform(fan_in, fan_in, width)
            weights[f"bias{layer}"] = uniform(fan_in, width)
        weights["heads"] = uniform(width, n_members, len(priors), width)
        weights["priors"] = np.tile(priors[:, None], (n_members, 1, 1))
        return cls({name: values.astype(np.float32) for name, values in weights.items()})

    @property
    def n_units(self) -> int:
        """Of one layer, in all members."""
        return self.weights["heads"][:, 0].size

    @property
    def n_inputs(self) -> float:
        """For each member. They share the work of a projection."""
        shared = sum(len(w) for name, w in self.weights.items() if name.startswith("from"))
        return len(self.weights["layer0"]) + shared / len(self.weights["heads"])

    def predict_proba(self, inputs: Inputs, rows: Rows, is_exclusive: bool) -> np.ndarray:
        """The members' mean, as (rows, outputs)."""
        blocks = row_blocks((len(rows.tokens), self.n_units), CACHED_CELLS)
        logits = (self.logits(inputs, rows.at(block)).astype(np.float64) for block in blocks)
        return np.vstack([(softmax(z, 1) if is_exclusive else expit(z)).mean(0).T for z in logits])

    def logits(self, inputs: Inputs, rows: Rows) -> np.ndarray:
        """(members, outputs, rows)"""
        w, n_rows, values = self.weights, len(rows.tokens), rows.quantities.T[:, :, None]
        codes = (values * inputs.slopes + inputs.offsets).clip(-0.5, 0.5)
        quantities = (codes @ w["bins"] + values * w["lines"]).swapaxes(0, 1)
        x = np.hstack([quantities, w["categories"][rows.tokens]]).reshape(n_rows, -1)
        if "from_plain" in w:
            x = x @ w["from_embedded"] + rows.plain @ w["from_plain"]
        else:
            x = np.hstack([x, rows.plain])
        x = (x * w["adapters"]).reshape(len(w["heads"]) * n_rows, -1)
        for layer in range(n_layers(w)):
            x = x @ w[f"layer{layer}"]
            x += w[f"bias{layer}"]
            np.maximum(x, 0, out=x)
        return w["heads"] @ x.reshape(len(w["heads"]), n_rows, -1).swapaxes(1, 2) + w["priors"]


def n_layers(weights: dict[str, Any]) -> int:
    return sum(name.startswith("layer") for name in weights)
