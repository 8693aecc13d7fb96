"""Columns that only number or name the rows."""

import re
from collections.abc import Sequence

import numpy as np

from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.columns.parsing.times.dates import resembles_a_date
from chainforest.data.conventions import key_of
from chainforest.data.dataset import Dataset, Feature, TextFeature
from chainforest.data.diagnostics.copies import copies_in
from chainforest.data.id_names import NEARLY_ALL, is_named_as_id
from chainforest.data.spelling import name_words

_FEWEST_ROWS = 20
_SAMPLE = 1000
_MOST_PHRASES = 20
_NUMBERED_WORD = re.compile(r"\b[^\W\d]*\d\w*")
# The mean of 1 / gap between neighbours is 1 in an unbroken run, 0.7 in a random half of one, and
# at most 0.4 in measurements that are as often distinct. The fewer the rows, the more it varies.
_UNBROKEN, _MARGIN = 0.5, 1.8
_QUANTITY_NAME = re.compile(
    r"(^| )(year|yr|month|week|day|date|time|timestamp|hour|minute|second|age|duration|cost"
    r"|score|count|size|mass|distance|dose|temperature|temp|speed|mm|cm|km|kg|rent|revenue|sale"
    r"|balance|total|point|area|volume|pressure|elevation|altitude|mileage|jahr|alter|betrag"
    r"|gewicht|année|âge|prix|montant|poids|año|edad|precio|importe|peso|preço|prezzo|prijs"
    r"|цена)s?( |$)"
    r"|(price|preis|amount|salary|income|length|width|height|depth|weight)s?( |$)"
    r"|价格|価格|金额|年龄"
)
AMOUNT = re.compile(r"[-+]?[^\w\s#]?\d[\d.,]* ?[^\d\s]{1,6}")


def find_identifiers(dataset: Dataset) -> list[int]:
    """Their places in X. An ID is distinct in nearly every row, copies aside."""
    X, conventions = dataset.X[: dataset.train_rows], dataset.conventions
    if X.shape[0] < _FEWEST_ROWS:
        return []
    head = X[:_SAMPLE]
    places = np.flatnonzero((head != 0).sum(axis=0) >= _FEWEST_ROWS - 1)
    places = places[places < len(conventions.without_parts(dataset.features))]
    converted = {*conventions.parts, *conventions.durations, *conventions.units}
    converted |= {*conventions.suffixes, *conventions.multipliers}
    found = []
    for place, first in zip(places.tolist(), dense_columns(head, places), strict=True):
        feature = dataset.features[place]
        key = key_of(feature.name, place)
        if key in converted or (first % 1 > 0).any() or len(np.unique(first)) < _FEWEST_ROWS:
            continue
        (values,) = dense_columns(X, np.array([place]))
        distinct = np.unique(values[~np.isnan(values)]).astype(np.float64)
        if not _is_code_or_run(feature, distinct + conventions.offsets.get(key, 0)):
            continue
        rows = X.shape[0]
        if len(distinct) < NEARLY_ALL * rows and (copies := copies_in(dataset)) is not None:
            rows = len(np.unique(copies[:rows]))
        if len(distinct) >= NEARLY_ALL * rows:
            found.append(place)
    return found


def _is_code_or_run(feature: Feature, distinct: np.ndarray) -> bool:
    if len(distinct) < 2:
        return False
    if isinstance(feature, TextFeature):
        return _is_numbered_phrase(feature.name, feature.categories or ())
    if feature.categories is not None:
        sample = feature.categories[:: len(feature.categories) // _FEWEST_ROWS + 1]
        misread = [resembles_a_date(text) or bool(AMOUNT.fullmatch(text)) for text in sample]
        return is_named_as_id(feature.name) or 2 * sum(misread) <= len(sample)
    if (distinct % 1).any():
        return False
    if is_named_as_id(feature.name):
        return True
    if _QUANTITY_NAME.search(name_words(feature.name)) or _are_dates(distinct):
        return False
    least = _UNBROKEN + _MARGIN / np.sqrt(len(distinct))
    return bool((1 / np.diff(distinct)).mean() >= least)


def _is_numbered_phrase(name: str, texts: Sequence[str]) -> bool:
    """Such as 'Sales order no. 17'. Where the words vary, only an ID's name says they are idle."""
    phrases = {_NUMBERED_WORD.sub("0", text) for text in texts[:_SAMPLE]}
    if not all("0" in phrase for phrase in phrases):
        return False
    if is_named_as_id(name):
        return len(phrases) <= min(_MOST_PHRASES, len(texts) / 4)
    if len(phrases) > 1 or phrases.pop().count("0") > 1:
        return False
    numbers = [float("".join(re.findall(r"\d", text))[-15:] or 0) for text in texts]
    return _is_code_or_run(Feature(name), np.unique(numbers))


def _are_dates(distinct: np.ndarray) -> bool:
    """Such as 2024, 202403, 240325 or 20240325."""
    ending, before = distinct % 100, distinct // 100

    def within(values: np.ndarray, least: int, most: int) -> bool:
        return bool(least <= values.min() and values.max() <= most)

    years = before // 100
    are_days = within(ending, 1, 31) and within(before % 100, 1, 12)
    if are_days and (within(years, 1500, 2100) or (within(years, 1, 99) and np.ptp(before))):
        return True
    return within(before if within(ending, 1, 12) else distinct, 1500, 2100)
