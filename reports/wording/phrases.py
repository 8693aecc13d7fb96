"""How numbers, metrics and lists are written for a reader."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from chainforest.core.metrics import METRICS, Metric
from reports.wording.folder_names import without_folders

MISSING = "–"
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def metric_name(metric: Metric | str) -> str:
    if isinstance(metric, Metric):
        return metric.title
    return METRICS[metric].title if metric in METRICS else metric


def metric_heading(metric: Metric | str) -> str:
    name = metric_name(metric)
    return name[:1].upper() + name[1:]


def directed_heading(metric: Metric) -> str:
    return metric_heading(metric) + " ↓" * metric.lower_is_better


def score(value: Any) -> str:
    """Three decimals, or more where those would hide a small loss or difference."""
    if pd.isna(value):
        return MISSING
    decimals = 3
    if 1e-9 < abs(value) < 0.001:
        decimals = min(6, -math.floor(math.log10(abs(value))))
    # NumPy's floats round differently from Python's, so one score could be shown in two ways.
    return f"{round(float(value), decimals) + 0.0:.{decimals}f}".replace("-", "−")


def signed(value: Any) -> str:
    return f"+{score(value)}" if pd.notna(value) and value > 1e-9 else score(value)


def p_value(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if value < 0.001:
        return "< 0.001"
    # Rounded up to 0.050, it would seem to contradict its verdict.
    return "< 0.050" if 0.0495 <= value < 0.05 else f"{value:.3f}"


def p_equals(value: float) -> str:
    shown = p_value(value)
    return f"p {'' if shown.startswith('<') else '= '}{shown}".replace(" ", "\u00a0")


def seconds(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if value < 0.01:
        return "< 0.01"
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 8, last: str = "and") -> str:
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {last} ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def split_name(split: str, repeat: int) -> str:
    return f"{split}, repeat {repeat}" if repeat else split


def split_of(row: pd.Series) -> str:
    return split_name(row["split"], row["repeat"])


def setting(value: Any) -> str:
    return without_folders(str(value))


def readable_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={setting(value)}"
        for name, value in settings.items()
    )


def percent(share: Any) -> str:
    return MISSING if pd.isna(share) else f"{share:.1%}"


def probability(value: float) -> str:
    """Certainty is shown only where it was claimed."""
    if 0 < value < 0.0005:
        return "< 0.001"
    return "> 0.999" if 0.9995 <= value < 1 else f"{value:.3f}"


def one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text)
