"""A paper-settings RBCC fit on Scene against one batched torch.nn.GRU call per label."""

import numpy as np
import torch
from harness import fixed_split, parser, race

from rbcc import RBCCClassifier

AUTHORS_DAG = [(4, 0), (4, 1), (4, 5), (0, 1), (0, 2), (0, 3), (0, 5), (1, 2), (2, 3), (3, 5)]


def fit_with_a_gru_call_per_label(X: np.ndarray, Y: np.ndarray, epochs: int) -> None:
    x, y, n_labels = torch.tensor(X), torch.tensor(Y, dtype=torch.float32), Y.shape[1]
    parents = [sorted(p for p, child in AUTHORS_DAG if child == k) for k in range(n_labels)]
    gru, output = torch.nn.GRU(X.shape[1] + n_labels, 100), torch.nn.Linear(100, n_labels)
    optimiser = torch.optim.Adam([*gru.parameters(), *output.parameters()], lr=1e-3)
    schedule, one_hot = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.99), torch.eye(n_labels)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(128):
            features, labels, logits = x[rows], y[rows], []
            for k in range(n_labels):
                codes = [labels * one_hot[p] for p in parents[k]] or [torch.zeros_like(labels)]
                _, state = gru(torch.stack([torch.cat([features, code], 1) for code in codes]))
                logits.append(output(state[0])[:, k])
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                torch.stack(logits, 1), labels
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--epochs", type=int, default=100)
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    torch.set_num_threads(1)
    X, Y, _, _ = fixed_split("scene", options.data_dir)
    model = RBCCClassifier.paper(AUTHORS_DAG, epochs=options.epochs, device="cpu")
    baseline, ours = race(
        options.rounds,
        lambda: fit_with_a_gru_call_per_label(X, Y, options.epochs),
        lambda: model.fit(X, Y),
    )
    print(
        f"nn.GRU per label {baseline:.2f} s, RBCC {ours:.2f} s: {baseline / ours:.2f} times faster"
    )


if __name__ == "__main__":
    main()
