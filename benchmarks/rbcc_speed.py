"""RBCC's training against one batched torch.nn.GRU call per label."""

from typing import Any

import numpy as np
import torch
from harness import fixed_split, parser, race

from rbcc import RBCCClassifier

AUTHORS_DAG = [(4, 0), (4, 1), (4, 5), (0, 1), (0, 2), (0, 3), (0, 5), (1, 2), (2, 3), (3, 5)]


def fit_with_a_gru_call_per_label(X: np.ndarray, Y: np.ndarray, epochs: int, device: str) -> float:
    x, y = (torch.tensor(values, dtype=torch.float32, device=device) for values in (X, Y))
    n_labels, one_hot = Y.shape[1], torch.eye(Y.shape[1], device=device)
    parents = [sorted(p for p, child in AUTHORS_DAG if child == k) for k in range(n_labels)]
    gru = torch.nn.GRU(X.shape[1] + n_labels, 100, device=device)
    output = torch.nn.Linear(100, n_labels, device=device)
    optimiser = torch.optim.Adam([*gru.parameters(), *output.parameters()], lr=1e-3)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.99)
    for _ in range(epochs):
        for rows in torch.randperm(len(x), device=device).split(128):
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
    return loss.item()  # waits for the device


def against_the_baseline(options: Any) -> None:
    (X, Y, _, _), epochs = fixed_split("scene", options.data_dir), options.epochs or 100
    model = RBCCClassifier.paper(AUTHORS_DAG, epochs=epochs, device=options.device)
    baseline, ours = race(
        options.rounds,
        lambda: fit_with_a_gru_call_per_label(X, Y, epochs, options.device),
        lambda: model.fit(X, Y),
    )
    print(f"Scene: nn.GRU per label {baseline:.2f} s, RBCC {ours:.2f} s, {baseline / ours:.2f}x")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--device", default="cpu")
    arguments.add_argument("--epochs", type=int, help="in place of 100")
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    torch.set_num_threads(1)
    against_the_baseline(options)


if __name__ == "__main__":
    main()
