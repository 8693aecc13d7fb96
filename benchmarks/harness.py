"""What the benchmark scripts share: the data folder, one-thread timing and peak memory."""

import argparse
import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from chainforest.data import load_dataset
from reports.analysis.study import studies
from reports.store.folder import RunFolder


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data-dir", help="the catalogue's cache (or set CHAINFOREST_DATA)")
    return arguments


def fixed_split(name: str, data_dir: str | None) -> tuple[Any, Any, Any, Any]:
    """X and Y of the training file, then of the test file."""
    data = load_dataset(name, data_dir=data_dir)
    cut = data.train_rows
    return data.X[:cut], data.y[:cut], data.X[cut:], data.y[cut:]


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Seconds on one thread, and the result."""
    with threadpool_limits(1):
        start = time.perf_counter()
        result = work(*arguments)
        return time.perf_counter() - start, result


def race(rounds: int, *contestants: Callable[[], Any]) -> list[float]:
    """Each contestant's best time. They take turns, so that a slow spell falls on all alike."""
    times = [[timed(contestant)[0] for contestant in contestants] for _ in range(rounds)]
    return [min(rounds_of_one) for rounds_of_one in zip(*times, strict=True)]


def in_new_process(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any, float]:
    """Seconds, result and peak resident gigabytes (on Linux) of a process that does only this."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that the new process has yet to load
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any, float]:
    return *timed(work, *arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


@dataclass(frozen=True)
class Usage:
    """Of a command with all its processes. Memory that they share is counted once."""

    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.cpu_seconds:.0f} CPU s, {self.gigabytes:.2f} GB"


def watched(*command: object, **options: Any) -> Usage:
    """Run a command to its end, sampling its process tree every second (on Linux)."""
    start, cpu, peak = time.perf_counter(), {}, 0
    process = psutil.Popen([str(part) for part in command], **options)
    while process.poll() is None:
        memory = 0
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    cpu[member] = sum(member.cpu_times()[:2])
                    memory += member.memory_full_info().pss
        peak = max(peak, memory)
        with suppress(psutil.TimeoutExpired):
            process.wait(1)
    if process.returncode:
        raise SystemExit(f"{command} ended with {process.returncode}")
    return Usage(time.perf_counter() - start, sum(cpu.values()), peak / 1e9)


def show_with_mean(title: str, table: pd.DataFrame) -> None:
    table = pd.concat([table, table.mean(skipna=False).to_frame("mean").T])
    print(f"\n{title}\n{table.round(4).to_string()}", flush=True)


def ensemble_against_members(run: Path, metric: str) -> str:
    """Its lead over the best member, with the pair's own p and the report's verdict."""
    folder, lines = RunFolder(run), [f"\nThe ensemble against its best member, in {metric}"]
    for study in studies(folder.tables(), folder.rankings):
        scores, duels = study.board.set_index("method")["score"], study.comparison.paired_tests
        best = next(name for name in scores.index if name != "ensemble")
        duel = next(duel for duel in duels if {duel.leader, duel.rival} == {"ensemble", best})
        lead = study.sign * (scores["ensemble"] - scores[best])
        lines.append(f"{study.name:12}{best:14}{lead:+.4f}  p = {duel.p_value:.3f} {duel.verdict}")
    return "\n".join(lines)
