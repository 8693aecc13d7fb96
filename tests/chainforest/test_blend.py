import numpy as np
import pytest

from chainforest.blending import BlendClassifier, members
from tests.generators import classed_rows


@pytest.mark.parametrize("rule", ["linear", "checkered"])
def test_the_weights_follow_the_member_that_predicts_unseen_rows(rule):
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = X.sum(axis=1) > 0 if rule == "linear" else (X[:, 0] > 0) ^ (X[:, 1] > 0)
    trees, _, logistic = BlendClassifier(n_estimators=30).fit(X, y).weights_
    assert logistic > 3 * trees if rule == "linear" else trees > 3 * logistic


def test_members_that_only_remember_their_training_rows_get_no_weight():
    random = np.random.default_rng(0)
    model = BlendClassifier(n_estimators=30).fit(
        random.normal(size=(400, 6)), random.integers(2, size=400)
    )
    assert model.weights_[0] < 0.3


def test_a_kernel_on_a_sample_of_rows_is_close_to_the_whole_one(monkeypatch):
    (X, y), new = classed_rows(300), classed_rows(seed=1)[0]
    whole = members.KernelMember(1.0, 0.3, 0).fit(X, y).scores(new)
    monkeypatch.setattr(members, "MOST_CENTRES", 280)
    assert 0 < np.abs(members.KernelMember(1.0, 0.3, 0).fit(X, y).scores(new) - whole).mean() < 0.05
