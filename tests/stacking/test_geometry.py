import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyriemann.geometry.distance import distance_logeuclid

from stacking import cppm, exp_map, geodesic_distance, log_cppm, log_map, vec
from stacking.features import VoteFeatures

epsilons = st.one_of(
    st.sampled_from([1e-8, 1.0, 10.0]), st.floats(-8, 0).map(lambda power: 10**power)
)


@st.composite
def votes(draw):
    """Mixtures of exact 0s and 1s, values next to them, and anything between."""
    size, random = draw(st.integers(1, 200)), np.random.default_rng(draw(st.integers(0, 999)))
    near = 10 ** random.uniform(-9, -1, size)
    kinds = np.stack([np.zeros(size), np.ones(size), random.random(size), near, 1 - near])
    chosen = draw(st.lists(st.integers(0, 4), min_size=1, max_size=5))
    return kinds[random.choice(chosen, size), np.arange(size)]


def reference_log(h, epsilon):
    values, vectors = np.linalg.eigh(cppm(h) + epsilon * np.eye(len(h)))
    return (vectors * np.log(values)) @ vectors.T


@settings(max_examples=400)
@given(votes(), epsilons)
@example(np.ones(1), 1e-8)
@example(np.ones(200), 1e-8)
@example(np.zeros(200), 1.0)
@example(np.array([0.0, 1.0]), 1e-8)
def test_the_logarithm_equals_an_eigendecompositions(h, epsilon):
    expected = reference_log(h, epsilon)
    rounding_in_eigh = 1e-15 * len(h)
    error = np.linalg.norm(log_cppm(h, epsilon) - expected)
    assert error <= 1e-5 * np.linalg.norm(expected) + rounding_in_eigh


def test_the_logarithm_is_batched_and_leaves_its_input_alone():
    h = np.random.default_rng(0).random((40, 3, 60))
    h.setflags(write=False)
    logs = log_cppm(h, 0.01)
    assert logs.shape == (40, 3, 60, 60)
    np.testing.assert_allclose(logs[37, 2], reference_log(h[37, 2], 0.01), atol=1e-5)
    assert log_cppm(h[:0], 0.01).shape == (0, 3, 60, 60)


@pytest.mark.parametrize("function", [cppm, log_cppm])
@pytest.mark.parametrize("bad", [np.nan, -1e-9, 1.0001, np.inf])
def test_a_value_that_is_no_probability_is_an_error(function, bad):
    with pytest.raises(ValueError, match=r"probabilities in \[0, 1\]"):
        function([0.5, bad])


@pytest.mark.parametrize("epsilon", [0, -1, np.nan])
def test_epsilon_must_be_positive(epsilon):
    with pytest.raises(ValueError, match="epsilon"):
        log_cppm([0.5], epsilon)


def test_the_matrix_and_its_vector():
    matrix = cppm([0.5, 0.2])
    np.testing.assert_allclose(matrix, [[0.5, 0.1], [0.1, 0.2]])
    np.testing.assert_allclose(vec(matrix), [0.5, 0.1 * np.sqrt(2), 0.2])


def test_the_maps_invert_each_other_and_vectors_keep_geodesic_distances():
    h = np.random.default_rng(0).random((2, 4, 6))
    P, Q = cppm(h) + 0.1 * np.eye(6)
    np.testing.assert_allclose(exp_map(P, log_map(P, Q)), Q)
    np.testing.assert_allclose(geodesic_distance(P, Q), distance_logeuclid(P, Q))
    first, second = vec(log_cppm(h, 0.1))
    distances = np.linalg.norm(first - second, axis=1)
    np.testing.assert_allclose(distances, geodesic_distance(P, Q), rtol=1e-5)
    with pytest.raises(ValueError, match="positive definite"):
        log_map(cppm([0.0, 0.5]), np.eye(2))


@pytest.mark.parametrize("kind", ["linear", "log"])
def test_features_are_each_classs_vector_or_the_chosen_entries(kind):
    h = np.random.default_rng(0).random((9, 3, 4), dtype=np.float32)
    expected = vec(cppm(h) if kind == "linear" else log_cppm(h, 0.5)).reshape(9, -1)
    features, columns = VoteFeatures(kind, 0.5), np.array([29, 0, 11, 11])
    np.testing.assert_allclose(features.vectors(h), expected, rtol=1e-6)
    np.testing.assert_allclose(features.vectors(h, columns), expected[:, columns], rtol=1e-6)
