"""Ten times the rows of text should cost at most twelve times as much to read and encode."""

import argparse
import csv
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import in_new_process

from chainforest.data import FORMS, encode, load_dataset

LIMIT = 12
# Each script's letters, what parts its words, and a word's least and most letters.
SCRIPTS = {
    "latin": (list("abcdefghijklmnopqrstuvwxyz"), " ", (2, 10)),
    "chinese": ([chr(0x4E00 + place) for place in range(3000)], "", (1, 3)),
}


def write_file(path: Path, rows: int, script: str) -> None:
    """Texts of 5 to 40 words that follow Zipf's law, so new words keep coming, and 20 tags."""
    random = np.random.default_rng(0)
    letters, space, (least, most) = SCRIPTS[script]
    lengths = random.integers(5, 41, rows)
    ranks, places = np.unique(random.zipf(1.2, lengths.sum()), return_inverse=True)
    spellings = random.choice(letters, (len(ranks), most))
    words = ["".join(letters[: random.integers(least, most + 1)]) for letters in spellings]
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["text", "tags"])
        for row in np.split(places, np.cumsum(lengths)[:-1]):
            tags = "|".join(f"tag{place % 20}" for place in sorted(set(row[:2] % 20)))
            writer.writerow([space.join(words[place] for place in row), tags])


def read_and_encode(path: Path, forms: list[str]) -> None:
    data = load_dataset(path, labels="tags")
    cut = len(data.y) * 4 // 5
    encode(data.features, data.X[:cut], data.y[:cut], data.X[cut:], forms)


def measure(path: Path, tiny: Path, forms: list[str]) -> tuple[float, float]:
    """CPU seconds, and megabytes added to the peak, without the imports that flatter a ratio."""
    read_and_encode(tiny, forms)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    read_and_encode(path, forms)
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="of the smaller file")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sizes, worst = (100, options.rows, 10 * options.rows), 0.0
    with tempfile.TemporaryDirectory() as folder:
        tiny, *files = paths = [Path(folder, f"{rows}.csv") for rows in sizes]
        for script in SCRIPTS:
            for path, rows in zip(paths, sizes, strict=True):
                # Apart, because a new process starts with its parent's peak as its own.
                in_new_process(write_file, path, rows, script)
            for title, forms in [("sparse", ["sparse"]), ("all forms", list(FORMS))]:
                rounds = [
                    [in_new_process(measure, path, tiny, forms)[1] for path in files]
                    for _ in range(options.rounds)
                ]
                small, large = np.min(rounds, axis=0)
                worst = max(worst, *(ratios := large / small))
                print(
                    f"{script}, {title}, {sizes[1]:,} to {sizes[2]:,} rows: CPU {small[0]:.2f} to "
                    f"{large[0]:.2f} s ({ratios[0]:.1f} times); {small[1]:.0f} to {large[1]:.0f} "
                    f"MB ({ratios[1]:.1f} times)",
                    flush=True,
                )
    raise SystemExit(f"Missed: {worst:.1f} times is more than {LIMIT}." if worst > LIMIT else 0)


if __name__ == "__main__":
    main()
