"""Whether the data has the columns that a pipeline on `raw` values asks for."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Dataset
from chainforest.data.columns.encoding.raw import columns_from_features, split_raw, text_choices
from chainforest.data.raw_table import raw_table
from chainforest.data.spelling import listed, quoted
from chainforest.errors import InputError, suggestion
from chainforest.running.estimators.contenders import Contender
from chainforest.running.estimators.input_forms import first_steps, is_column_transformer

_KEEP = "name it in --numeric, --categorical or --text"


def require_columns(contender: Contender, data: Dataset) -> None:
    raw = split_raw(raw_table(data).features)[1] or columns_from_features(data.features)
    names = [feature.name for feature in raw]
    if contender.form == "raw-text":
        choices = [] if sparse.issparse(data.X) else text_choices(data.features, raw)
        problem = _text_problem([names[place] for place in choices])
    else:
        pickers = filter(is_column_transformer, first_steps(contender.estimator))
        asked = (columns for picker in pickers for *_, columns in picker.transformers)
        problem = next(filter(None, (_problem(one, names, data) for one in asked)), None)
    if problem:
        raise InputError(f"Method '{contender.name}' on {data.name}: {problem}")


def _text_problem(texts: list[str]) -> str | None:
    if not texts:
        return "its vectorizer needs a column of text, and there is none. Name one in --text."
    if len(texts) > 1:
        return (
            f"its vectorizer takes one column, and {listed(texts)} could each be it. Put it in a "
            "ColumnTransformer that names the column, or leave the others out with --drop."
        )
    return None


def _problem(asked: Any, names: list[str], data: Dataset) -> str | None:
    if callable(asked):
        return None
    ends = [asked.start, asked.stop] if isinstance(asked, slice) else np.ravel(asked).tolist()
    if data.id_columns and any(isinstance(end, Integral) for end in ends):
        return (
            f"it picks columns by position, but {listed(data.id_columns)} was left out as an ID, "
            f"which moves the others. To keep it, {_KEEP}; if it does not count, in --drop."
        )
    for name in (end for end in ends if isinstance(end, str) and end not in names):
        start = f"it names the column {quoted(name)}"
        if name in data.id_columns:
            return f"{start}, which was left out as an ID. To keep it, {_KEEP}."
        advice = suggestion(name, names) if any(names) else "Pass a data frame."
        return f"{start}, which is no feature: it is absent, predicted or dropped. {advice}"
    return None
