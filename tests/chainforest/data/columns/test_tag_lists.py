"""A feature that lists tags gets a column for each."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from chainforest.cli.data_summary import columns_by_type
from chainforest.data import ReadingWarning, TextFeature, load_dataset, read_features
from chainforest.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")

GENRES = ["Action", "Horror", "Sci Fi", "War"]
LISTS = [list(tags) for size in range(4) for tags in combinations(GENRES, size)]
EXPECTED = [[len(tags), *(genre in tags for genre in GENRES)] for tags in LISTS]
FORMS = {
    "commas": ",".join,
    "spaced": ", ".join,
    "semicolons": ";".join,
    "bars": "|".join,
    "printed": str,
    "numpy": lambda tags: str(np.array(tags)),
    "postgres": lambda tags: "{" + ",".join(tags) + "}",
    "none": lambda tags: ",".join(tags) or "None",
    "typed": list,
}


def again(source, data):
    return read_features(source, data.features, data.conventions)


def without_n(X):
    return np.delete(X, 1, axis=1)


def test_each_genre_is_a_feature(inputs):
    data = load_dataset(path := inputs / "tag-list-feature.csv", target="scary")
    frame, names = pd.read_csv(path), [feature.name for feature in data.features]
    genres = frame.genres.str.get_dummies(",")
    assert names == ["genres", "minutes", *(f"genres ({genre})" for genre in genres)]
    assert_array_equal(data.X[:, 2:], genres)
    assert data.conventions.source_columns(names) == [0, 1] + [0] * genres.shape[1]
    assert columns_by_type(data)["tags"] == ["genres"]
    for rows in (path, frame.assign(genres=frame.genres.str.split(",")), data.X):
        assert_array_equal(again(rows, data), data.X)
    assert_array_equal(read_features(path, data.features), data.X)


@pytest.mark.parametrize("form", FORMS)
def test_any_way_to_list_tags_gives_the_same_features(train, holder, form):
    data = train([FORMS[form](tags) for tags in LISTS])
    assert_array_equal(without_n(data.X), EXPECTED)
    for other in FORMS.values():
        assert_array_equal(again(holder([other(tags) for tags in LISTS]), data), data.X)


def test_rare_and_new_tags_get_no_feature(train, holder):
    cells = [*map(",".join, LISTS), "War,Ann Lee"]
    data = train(cells, test=holder(["horror,Noir"], "test.csv", y=["a"]))
    assert data.conventions.tags == {"c": GENRES}
    assert without_n(data.X)[-2:].tolist() == [[2, 0, 0, 0, 1], [2, 0, 1, 0, 0]]
    with pytest.warns(ReadingWarning, match="have no feature: 'Noir'"):
        again({"c": ["Noir", "War"], "n": 0}, data)


@pytest.mark.parametrize(("sizes", "has_feature"), [([7, 7], False), ([7, 8], True)])
def test_copies_of_a_row_count_once(sizes, has_feature):
    frame = pd.DataFrame({"c": LISTS + [["Ann Lee"]] * 2, "size": [0] * len(LISTS) + sizes})
    data = load_dataset(frame, np.arange(len(frame)) % 2)
    assert ("Ann Lee" in data.conventions.tags["c"]) == has_feature


def test_a_typed_tag_may_hold_a_comma(train):
    data = train([["Food, Drink", "Bars"], ["Bars"], ["Food, Drink"]] * 2)
    assert without_n(again({"c": "Food, Drink", "n": 0}, data)).tolist() == [[1, 0, 1]]


def test_tags_follow_the_calendar_parts():
    days = pd.date_range("2024-01-01", periods=len(LISTS))
    data = load_dataset(frame := pd.DataFrame({"c": LISTS, "day": days}), np.arange(len(days)) % 2)
    names = [feature.name for feature in data.features]
    assert data.conventions.source_columns(names) == [0, 1, 1, 1, 1, 1, 0, 0, 0, 0]
    assert_array_equal(again(frame, data), data.X)
    with pytest.raises(InputError, match="must hold tags"):
        again(np.ones((1, 2)), data)


@pytest.mark.parametrize("form", [",".join, " | ".join, lambda tags: f"[{', '.join(tags)}]"])
def test_numbers_may_be_tags(train, form):
    lists = [tags for size in (1, 2, 3) for tags in combinations(["3", "7", "12", "20"], size)]
    assert train(list(map(form, lists))).conventions.tags == {"c": ["3", "7", "12", "20"]}


@pytest.mark.parametrize(
    "cells",
    [
        [f"{town}, {state}" for town, state in product(["Salem", "Dover", "Troy"], ["OR", "NH"])],
        ["Yes, always", "Yes, sometimes", "No", "Yes"],
        ["Married, spouse absent", "Married, spouse present", "Single"],
        [f"{a},{b}" for a, b in product(range(1, 6), repeat=2)] + ["3", "<1,5"],
        [f"({a}, {b})" for a, b in product(range(4), repeat=2)],
        ["[0.5, 0.25]", "[0.25, 0.5, 0.5]", "[0.5]"],
        ["[0-10)", "[10-20)", "[20-30)"],
        ["(0, 10]", "(10, 20]", "(20, 30]"],
        ["[deleted]", "[removed]"],
        ["JFK,LAX", "LAX,JFK", "ORD,LAX", "JFK,ORD"],
        ["Soho, London, UK", "London, UK", "Leeds, UK", "UK", "Lyon, France", "France"],
        [[{"sku": 1}], [{"sku": 1}, {"sku": 2}], [{"sku": 2}]],
        [[[1, 2], [3, 4]], [[3, 4]]],
        ['{"a": 1, "b": 2}', '{"a": 2, "b": 1}'],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_what_only_resembles_tags(train, cells):
    assert not train(cells * 3).conventions.tags


def test_sentences_with_commas_stay_text(train):
    clauses = [f"the {thing} was not what I expected" for thing in ("food", "room", "bed", "bar")]
    cells = [", ".join(chosen) for chosen in product(clauses, repeat=3)]
    assert isinstance(train(cells).features[0], TextFeature)


def test_a_flag_keeps_the_cells_whole(train):
    cells = list(map(",".join, LISTS[1:])) * 2
    assert set(train(cells, categorical="c").features[0].categories) == set(cells)
    assert isinstance(train(cells, text="c").features[0], TextFeature)
