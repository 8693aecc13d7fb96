"""`chainforest serve` under eight clients, each of which sends a request once it has an answer."""

import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from table_model import are_same, ask, ensemble, new_rows, parser, server

import chainforest

WARM_UP_SECONDS = 3


def client(
    port: int, seed: int, seconds: float, size: int, rows: list[Any], expected: list[Any]
) -> list[tuple[float, str]]:
    """Each request's seconds and outcome."""
    random, end, outcomes = np.random.default_rng(seed), time.perf_counter() + seconds, []
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while (start := time.perf_counter()) < end:
            chosen = random.integers(len(rows), size=size)
            try:
                status, answers = ask(connection, [rows[place] for place in chosen])
            except (OSError, HTTPException, ValueError):
                connection.close()
                status, answers = None, []
            took = time.perf_counter() - start
            is_right = status == 200 and are_same(answers, [expected[place] for place in chosen])
            outcomes.append((took, "right" if is_right else "wrong" if status == 200 else "error"))
    return outcomes


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=60)
    arguments.add_argument("--clients", type=int, default=8)
    arguments.add_argument("--rows", type=int, default=1, help="in each request")
    given, rows = arguments.parse_args(), new_rows()

    def load(port: int, seconds: float, first_seed: int) -> list[tuple[float, str]]:
        with ThreadPoolExecutor(given.clients) as clients:
            found = clients.map(
                lambda seed: client(port, seed, seconds, given.rows, rows, expected),
                range(first_seed, first_seed + given.clients),
            )
            return [outcome for outcomes in found for outcome in outcomes]

    with tempfile.TemporaryDirectory() as work:
        path = ensemble(given.model, Path(work))
        with warnings.catch_warnings(action="ignore"):
            predicted = chainforest.load_model(path).predict(rows, with_probabilities=True)
        expected = predicted.to_dict("records")
        with server([sys.executable, "-m", "chainforest", "serve", path]) as (pid, port):
            load(port, WARM_UP_SECONDS, 0)
            before, start = psutil.Process(pid).memory_info().rss, time.perf_counter()
            times, outcomes = zip(*load(port, given.seconds, given.clients), strict=True)
            after, took = psutil.Process(pid).memory_info().rss, time.perf_counter() - start
    median, slow = 1000 * np.percentile(times, [50, 99])
    print(f"Requests: {len(times):,} of {given.rows} rows, {given.clients} clients, {took:.0f} s")
    print(f"Errors: {outcomes.count('error')}. Unlike predict: {outcomes.count('wrong')}.")
    print(f"Memory: {before / 1e6:.1f} MB once warm, {after / 1e6:.1f} MB at the end")
    rate = len(times) / took
    print(f"Rate: {rate:.1f} requests, {rate * given.rows:,.0f} rows a second")
    print(f"Latency: median {median:.0f} ms, 99th percentile {slow:.0f} ms")
    sys.exit(set(outcomes) != {"right"})


if __name__ == "__main__":
    main()
