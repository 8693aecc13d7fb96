"""What has changed between a model's training rows and new ones.

Each test takes a set of values, such as a range, some categories or the gaps, and compares its
share of the rows then and now. A change must be both large and beyond chance. The set is picked
after seeing the rows, so its p-value is multiplied by the number of sets that were on offer.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom

from chainforest.data.columns.encoding.ngrams import MIN_TEXTS, Ngrams, words_of
from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.columns.encoding.raw import without_raw
from chainforest.data.conventions import key_of
from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.spelling import listed, quoted
from chainforest.models.evaluating.sample import Sample, View
from chainforest.models.predictor import Predictor
from chainforest.models.summaries import QUANTILES, Summaries, Summary, design_effect, unit_size

LEVEL = 0.01  # the chance of naming any column of a fresh sample
# Cohen's h of 0.2 is a change from 45% to 55% of the rows, or from 2% to 6%.
LEAST_EFFECT, LEAST_CHANGE = 0.2, 0.05
MOST_CATEGORIES = 30
_LATER = "later: "


class Shift(NamedTuple):
    """`size` is the share of the rows that has moved, and `change` says how."""

    name: str
    size: float
    change: str


@dataclass(frozen=True)
class Drift:
    """Worst first. `later` names the dates that have only moved on."""

    columns: tuple[Shift, ...]
    labels: tuple[Shift, ...]
    later: tuple[str, ...]


class Share(NamedTuple):
    part: float
    total: float

    @property
    def value(self) -> float:
        return self.part / max(self.total, 1)


class Change(NamedTuple):
    """Of one set of values, out of `sets`. `words` go before and after its share now."""

    then: Share
    now: Share
    sets: float
    words: tuple[str, str]

    @property
    def size(self) -> float:
        return abs(self.now.value - self.then.value)

    def is_drift(self, tests: int, effects: np.ndarray, least: float = LEAST_CHANGE) -> bool:
        """The counts then and now are divided by their design `effects`."""
        counts = np.rint(np.array([self.then, self.now]) / effects[:, None]).astype(int)
        old, old_rows, new, new_rows = counts.flat
        then, now = self.then.value, self.now.value
        if not (_large_moves(then, now, least) and old_rows and new_rows):
            return False
        draw = (old_rows + new_rows, old + new, new_rows)  # Fisher's exact test
        tail = hypergeom.sf(new - 1, *draw) if now > then else hypergeom.cdf(new, *draw)
        return bool(2 * tail * self.sets * tests < LEVEL)

    def shift(self, name: str) -> Shift:
        (before, after), now, then = self.words, _percent(self.now), _percent(self.then)
        return Shift(name, self.size, f"{before}{now}{after}, against {then} in training")


def find_drift(model: Predictor, sample: Sample, view: View, units: np.ndarray | None) -> Drift:
    summaries = model.summaries
    assert summaries, "the caller has checked"
    trained = dict(zip([*summaries.columns, "target"], summaries.design_effects, strict=False))
    sizes = summaries.unit_size, unit_size(units)

    def design_effects(key: int | str, cells: np.ndarray) -> np.ndarray:
        """The greater holds then and now, since a few groups may all be alike by chance."""
        return np.minimum(max(trained.get(key, 1), design_effect(cells, units)), sizes)

    times = {name.casefold() for name in (*model.conventions.dates, sample.time_column) if name}
    view = View(*without_raw(view.X, view.features), view.places)
    columns = _columns(model, summaries, view)
    shifts: dict[str, list[Shift]] = defaultdict(list)
    later = []
    all_cells = dense_columns(view.X, np.array([*columns], int))
    for (column, (name, tag)), cells in zip(columns.items(), all_cells, strict=True):
        feature, summary = view.features[column], summaries.of(column)
        filled = cells[~np.isnan(cells)]
        changes = [_gaps(summaries, summary, feature, cells)]
        if tag is not None:
            changes = [_tag(summary, tag, filled)]
        elif isinstance(feature, TextFeature):
            if ngrams := model.encoder.ngrams_.get(column):  # a raw pipeline has its own
                changes += _unknown_words(summaries, column, ngrams, feature, filled)
        elif feature.categories is not None:
            changes += _categories(summary, feature, filled)
        elif len(summary.values) and len(filled):
            shown = partial(_shown, model, name)
            changes.append(_quantity(summary, filled, name.casefold() in times, shown))
        effects = design_effects(column, cells)
        for change in changes:
            if not change.is_drift(len(changes) * len(columns), effects):
                continue
            if change.words[0] == _LATER:
                later.append(name)
            else:
                shifts[name].append(change.shift(name))
    labels = _labels(summaries, sample, view, design_effects("target", sample.y))
    return Drift(_worst_first(map(_joined, shifts.values())), _worst_first(labels), tuple(later))


def _large_moves(then: Any, now: Any, least: float = LEAST_CHANGE) -> Any:
    """How far each share has moved, or 0 where that is too little to matter."""
    moves, effects = abs(now - then), 2 * abs(np.arcsin(now**0.5) - np.arcsin(then**0.5))
    return moves * ((moves >= least) & (effects >= LEAST_EFFECT))


def _columns(
    model: Predictor, summaries: Summaries, view: View
) -> dict[int, tuple[str, str | None]]:
    """By place in X, the user's column and, for a part of a list of tags, that tag.

    Left out are a date's parts, and sparse columns that were and are nearly all zeros.
    """
    conventions, (rows, width) = model.conventions, view.X.shape
    places = np.arange(width)
    if sparse.issparse(view.X):
        is_used = np.bincount(view.X.indices, minlength=width) >= LEAST_CHANGE * rows
        places = np.union1d(summaries.columns, places[is_used])
    given = len(conventions.without_parts(view.features))
    found: dict[int, tuple[str, str | None]] = {
        place: (key_of(view.features[place].name, place), None)
        for place in places[places < given].tolist()
    }
    tags = [(name, tag) for name, added in conventions.tags.items() for tag in added]
    return found | dict(enumerate(tags, width - len(tags)))


def _shown(model: Predictor, name: str, cell: float) -> str:
    """A cell of X in the user's terms."""
    conventions = model.conventions
    value = float(cell) + (offset := conventions.offsets.get(name, 0))
    if name in conventions.dates:
        return str(np.datetime64(round(value), "s").astype("datetime64[D]"))
    if conventions.units.get(name) == "%":
        return f"{100 * value:.6g}%"
    unit = " seconds" if name in conventions.durations else " tags" * (name in conventions.tags)
    return f"{value:.{12 if offset else 7}g}{unit}"


def _worst_first(shifts: Iterable[Shift]) -> tuple[Shift, ...]:
    return tuple(sorted(shifts, key=lambda shift: -shift.size))


def _joined(shifts: list[Shift]) -> Shift:
    """A column's two largest."""
    worst = _worst_first(shifts)[:2]
    return worst[0]._replace(change="; ".join(shift.change for shift in worst))


def _percent(share: Share) -> str:
    return f"{share.value:.{1 if 0 < share.value < 0.1 or 0.99 < share.value < 1 else 0}%}"


def _category_counts(summary: Summary, size: int) -> np.ndarray:
    """As a model trained on the other rows would read each: one other row makes no category."""
    counts = np.diff(summary.at_most, prepend=0)
    return np.bincount(summary.values.astype(int), counts * (counts > 2), size)


def _gaps(summaries: Summaries, summary: Summary, feature: Feature, cells: np.ndarray) -> Change:
    rows, now = summaries.rows, Share(np.isnan(cells).sum(), len(cells))
    if feature.categories is None or isinstance(feature, TextFeature):
        return Change(Share(rows - summary.filled, rows), now, 1, ("", " are missing"))
    gaps, counts = rows - _category_counts(summary, 0).sum(), np.diff(summary.at_most, prepend=0)
    # Luck decides which small categories are known, which makes training count as fewer rows.
    inflation = 1 + (4 * (counts == 2).sum() + 6 * (counts == 3).sum()) / max(gaps, 1)
    then = Share(gaps / inflation, rows / inflation)
    return Change(then, now, 1, ("", " are missing or of a new category"))


def _quantity(
    summary: Summary, cells: np.ndarray, is_time: bool, shown: Callable[[float], str]
) -> Change:
    """The values on one side of a bound or, where the spread has changed more, between two."""
    values, at_most, filled = summary
    # The first bound is just under the lowest quantile, below which training had next to no row.
    then = np.append(min(at_most[0], filled // QUANTILES + 1), at_most)
    now = np.append((cells < values[0]).sum(), np.sort(cells).searchsorted(values, "right"))
    gains = now / len(cells) - then / filled
    low, high = sorted([gains.argmin(), gains.argmax()])
    furthest = _large_moves(then / filled, now / len(cells)).argmax()

    def above(bound: np.intp) -> str:
        return f"over {shown(values[bound - 1])}" if bound else f"at least {shown(values[0])}"

    def below(bound: np.intp) -> str:
        return f"at most {shown(values[bound - 1])}" if bound else f"under {shown(values[0])}"

    if abs(gains[high] - gains[low]) > 1.5 * abs(gains).max():
        counts, sets = (then[high] - then[low], now[high] - now[low]), len(then) ** 2 / 2
        side = "less spread out: " if gains[high] > gains[low] else "more spread out: "
        where = f"{above(low)} and {below(high)}"
    elif gains[furthest] > 0:
        counts, sets = (then[furthest], now[furthest]), len(then)
        side, where = "earlier: " if is_time else "lower: ", below(furthest)
    else:
        counts, sets = (filled - then[furthest], len(cells) - now[furthest]), len(then)
        side, where = _LATER if is_time else "higher: ", above(furthest)
    shares = Share(counts[0], filled), Share(counts[1], len(cells))
    return Change(*shares, sets, (side, f" are {where}"))


def _categories(summary: Summary, feature: Feature, cells: np.ndarray) -> Iterator[Change]:
    """The one that has changed most and, if no one explains much, all that have grown."""
    names = feature.categories or ()
    then = _category_counts(summary, len(names))
    now = np.bincount(cells.astype(int), minlength=len(names))
    if not (then.sum() and now.sum()):
        return
    gains = now / now.sum() - then / then.sum()

    def change(chosen: np.ndarray, sets: float, words: str) -> Change:
        old, new = (Share(counts[chosen].sum(), counts.sum()) for counts in (then, now))
        return Change(old, new, sets, ("", words))

    most = _large_moves(then / then.sum(), now / now.sum()).argmax(keepdims=True)
    yield change(most, len(names), f" are {quoted(names[most[0]]) if names[most[0]] else 'blank'}")
    # By both samples, since those that were commonest in one are rarer in the next by chance.
    common = np.argsort(-(then + now), kind="stable")[:MOST_CATEGORIES]
    grown = common[np.argsort(-gains[common], kind="stable")][: (gains[common] > 0).sum()]
    if gains[grown].sum() > 1.5 * abs(gains).max():
        yield change(grown, 2 ** len(common), f" are {listed([names[n] for n in grown], 3)}")


def _tag(summary: Summary, tag: str, cells: np.ndarray) -> Change:
    with_tag = summary.filled - summary.at_most[summary.values == 0].sum()
    then, now = Share(with_tag, summary.filled), Share((cells != 0).sum(), len(cells))
    return Change(then, now, 1, ("", f" have the tag {quoted(tag)}"))


def _unknown_words(
    summaries: Summaries, column: int, ngrams: Ngrams, feature: Feature, cells: np.ndarray
) -> Iterator[Change]:
    """A text's words go together, so the test counts texts and not words."""
    terms = ngrams.vocabulary[: ngrams.sizes[0]]
    holders = np.rint((1 + summaries.rows) / np.exp(ngrams.idf[: len(terms)] - 1.0) - 1)
    known = {term: n for term, n in zip(terms, holders, strict=True) if " " not in term}
    texts = feature.categories or ()
    found = Counter(word for code in cells.astype(int) for word in set(words_of(texts[code])))
    trained = summaries.words[summaries.columns.searchsorted(column)]
    if not (trained and found):
        return
    # A training text's word is known if enough of the other texts have it.
    then = max(1 - sum(n for n in known.values() if n > MIN_TEXTS) / trained, 0)
    now = sum(n for word, n in found.items() if word not in known) / found.total()
    filled = summaries.of(column).filled
    shares = Share(then * filled, filled), Share(now * len(cells), len(cells))
    yield Change(*shares, 1, ("", " of the words are unknown"))


def _labels(
    summaries: Summaries, sample: Sample, view: View, effects: np.ndarray
) -> Iterator[Shift]:
    """A rare class that has grown fourfold matters, however few rows that is."""
    counts = sample.label_counts
    compared = [pair for pair in zip(summaries.labels, view.places, strict=True) if pair[1] >= 0]
    if sample.y.ndim == 1 and len(counts) == 2:  # the one follows from the other
        compared = [min(compared)]
    for trained, place in compared:
        name = sample.labels[place]
        then, now = Share(trained, summaries.rows), Share(counts[place], len(sample.y))
        change = Change(then, now, len(compared), (f"{quoted(name)} has ", " of the rows"))
        if change.is_drift(1, effects, least=0):
            yield change.shift(name)
