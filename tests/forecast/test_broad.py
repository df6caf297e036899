import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, Ridge

from settlewatch.forecast.broad import PAPER, BroadLearner, Preset
from settlewatch.forecast.nodes import sparse_decoder
from settlewatch.forecast.series.bls import learn_residuals
from settlewatch.forecast.series.features import LEADS


def problem(rows, seed=0):
    random = np.random.default_rng(seed)
    inputs = random.uniform(-1, 1, (rows, 4))
    targets = np.c_[np.sin(2 * inputs[:, 0]) + inputs[:, 1], inputs[:, 2] * inputs[:, 3]]
    return inputs, targets, random


def refit(learner, inputs, targets, tests):
    ridge = Ridge(learner.ridge, fit_intercept=False, solver="svd")
    return ridge.fit(learner.nodes.activate(inputs), targets).predict(learner.nodes.activate(tests))


def test_the_paper_preset():
    inputs, targets, random = problem(200)
    learner = BroadLearner.fit(inputs, targets, PAPER, random)
    assert learner.weights.shape == (12 * 12 + 15, 2) and learner.ridge == 1 / 1_048_576


@pytest.mark.parametrize("preset", [PAPER, Preset(2, 3, 5, 0.1)])
@given(
    st.lists(st.tuples(st.sampled_from(["rows", "nodes", "group"]), st.integers(1, 20)), max_size=6)
)
def test_learning_in_any_steps_equals_a_refit(preset, steps):
    inputs, targets, random = problem(300)
    seen = 100
    learner = BroadLearner.fit(inputs[:seen], targets[:seen], preset, random)
    for kind, count in steps:
        if kind == "rows":
            learner.add_rows(inputs[seen : seen + count], targets[seen : seen + count])
            seen += count
        elif kind == "nodes":
            learner.add_enhancement_nodes(count, random)
        else:
            learner.add_feature_group(count, random)
        expected = refit(learner, inputs[:seen], targets[:seen], inputs[-30:])
        assert learner.predict(inputs[-30:]) == pytest.approx(expected, abs=1e-5)


def test_more_enhancement_nodes_learn_what_is_not_linear():
    inputs, targets, random = problem(700)
    learner = BroadLearner.fit(inputs[:600], targets[:600], Preset(3, 4, 0, 1e-4), random)
    before = np.abs(learner.predict(inputs[600:]) - targets[600:]).mean()
    learner.add_enhancement_nodes(150, random)
    assert np.abs(learner.predict(inputs[600:]) - targets[600:]).mean() < before / 5


def test_the_sparse_autoencoder_solves_the_lasso():
    random = np.random.default_rng(0)
    codes = random.standard_normal((200, 6))
    inputs = codes @ (random.standard_normal((6, 3)) * (random.random((6, 3)) < 0.5))
    decoder = sparse_decoder(codes, inputs, 0.1)
    assert decoder == pytest.approx(
        Lasso(0.1, fit_intercept=False).fit(codes, inputs).coef_.T, abs=1e-4
    )
    assert (decoder == 0).any()


def test_each_origin_learns_only_from_outcomes_that_it_knew():
    random = np.random.default_rng(0)
    origins = np.sort(random.choice(100, 30, replace=False))
    inputs, misses = random.standard_normal((30, 8)), random.standard_normal((30, len(LEADS)))
    learned = learn_residuals(inputs, misses, origins, 2.0)
    for row, lead in [(29, 0), (29, 7), (15, 3), (20, 5)]:
        known = origins + LEADS[lead] <= origins[row]
        ridge = Ridge(2.0, fit_intercept=False).fit(inputs[known], misses[known, lead])
        assert learned[row, lead] == pytest.approx(ridge.predict(inputs[[row]])[0])
    assert not learned[0].any()
