from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skewscope.model._calibrate.candidates import Candidates
from skewscope.model._calibrate.multilabel import MultiLabel
from skewscope.model._calibrate.problem import Constraints
from skewscope.model._calibrate.solver import solve
from validation.amplification import as_options, simulated, whole_problem


def of_matrix(scores):
    """Candidates from scores of the shape instances × outputs × groups."""
    return Candidates.of(*np.indices(scores.shape).reshape(3, -1), scores.ravel(), shape=scores.shape[1:])


pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def solved(problem, counts, margin=0.05, keep=0):
    target = counts / counts.sum(1, keepdims=True)
    return solve(problem, Constraints(target, margin, np.zeros(len(counts), int)), keep=keep)


def assert_as_good_as_highs(solution, options, counts, margin):
    best = whole_problem(*options, counts, margin, mip_rel_gap=0)
    before, after = (picks.counts(counts.shape).sum(1) for picks in (solution.original, solution.picks))
    assert (after[before > 0] > 0).all()
    assert solution.unmet.any() == (best is None)
    if best is None:
        assert solution.proven
    else:
        assert solution.picks.score.sum() == pytest.approx(options[1][best].sum(), rel=1e-3)
        assert solution.bound >= options[1][best].sum() - 1e-9


@settings(max_examples=60)
@given(
    st.integers(0, 10_000),
    st.integers(1, 25),
    st.integers(1, 4),
    st.integers(2, 3),
    st.sampled_from([0.02, 0.05, 0.2]),
)
def test_sparse_candidates_are_solved_exactly_or_proven_infeasible(seed, instances, outputs, groups, margin):
    counts, scores = simulated(instances, outputs, groups, seed)
    instance, score, cells = as_options(scores)
    kept = np.flatnonzero(
        (np.random.default_rng(seed).random(len(score)) < 0.6) | (score == scores.max((1, 2))[instance])
    )
    problem = Candidates.of(
        instance[kept], *np.divmod(cells[kept].indices, groups), score[kept], shape=counts.shape
    )
    assert_as_good_as_highs(
        solved(problem, counts, margin), (instance[kept], score[kept], cells[kept]), counts, margin
    )


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(2, 40))
def test_label_sets_are_solved_exactly_or_proven_infeasible(seed, instances):
    rng = np.random.default_rng(seed)
    counts, base, gain = (
        rng.integers(5, 50, (3, 2)),
        rng.normal(-5, 1, (instances, 2)),
        rng.normal(-0.5, 2, (instances, 2, 3)),
    )
    every = [(group, np.array(labels)) for group in (0, 1) for labels in product((0, 1), repeat=3)]
    score = np.array([base[:, group] + gain[:, group] @ labels for group, labels in every]).T.ravel()
    cells = sparse.csr_array(
        np.tile([np.outer(labels, np.eye(2)[group]).ravel() for group, labels in every], (instances, 1))
    )
    options = np.arange(instances).repeat(16), score, cells
    assert_as_good_as_highs(solved(MultiLabel(base, gain), counts), options, counts, 0.05)


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 1, 1e3])
@pytest.mark.parametrize("shape", [(6000, 100, 2), (5000, 12, 5)])
def test_a_large_problem_ends_with_nothing_broken_and_near_its_bound_at_any_scale(shape, scale):
    counts, scores = simulated(*shape)
    solution = solved(of_matrix(scores * scale), counts)
    after = solution.picks.counts(counts.shape)
    assert (
        np.abs(after / after.sum(1, keepdims=True) - counts / counts.sum(1, keepdims=True)).max()
        <= 0.05 + 1e-9
    )
    assert 0 <= 1 - solution.bound / solution.picks.score.sum() < 0.005


def test_identical_instances_are_split_although_no_penalty_can_split_them():
    solution = solved(of_matrix(np.tile(np.log([[[0.8, 0.2]]]), (3000, 1, 1))), np.array([[2, 1]]))
    assert solution.picks.counts((1, 2)).tolist() == [[2150, 850]]


def test_an_output_grows_to_meet_its_constraint_rather_than_vanish():
    scores = np.tile(np.log([[0.5, 0.47], [0.02, 0.01]]), (40, 1, 1))
    scores[::2, 0] = scores[::2, 0, ::-1]
    scores[0, 1, 0] = np.log(0.51)
    assert solved(of_matrix(scores), np.array([[1, 1], [2, 1]])).picks.counts((2, 2))[1].tolist() == [2, 1]


def test_keep_holds_each_output_above_a_share_of_its_size():
    counts, scores = simulated(3000, 10)
    solution = solved(of_matrix(scores), counts, keep=1)
    before, after = (picks.counts(counts.shape).sum(1) for picks in (solution.original, solution.picks))
    assert (after == before).all()
    assert not solution.unmet.any()


def test_a_hopeless_output_in_a_large_problem_does_not_spoil_the_others():
    counts, scores = simulated(5000, 20)
    instance, score, cells = as_options(scores)
    kept = np.flatnonzero(cells.indices != 2 * 7 + counts[7].argmax())
    solution = solved(
        Candidates.of(instance[kept], *np.divmod(cells[kept].indices, 2), score[kept], shape=(20, 2)), counts
    )
    assert (np.flatnonzero(solution.unmet).tolist(), solution.proven) == ([7], True)


def test_a_large_problem_whose_instances_cannot_move_is_given_up():
    output, group = np.arange(6000) % 3, (np.arange(6000) % 10 == 0).astype(int)
    solution = solved(
        Candidates.of(np.arange(6000), output, group, np.zeros(6000), shape=(3, 2)),
        np.array([[1, 1], [9, 1], [1, 2]]),
    )
    assert (solution.unmet.tolist(), solution.proven) == ([True, False, True], True)


def test_more_outputs_than_the_instances_can_fill_are_given_up_one_by_one():
    scores = np.log(np.eye(4)[[0, 1, 2, 3, 0, 1, 2, 3], :, None] * [0.5, 0.2] + 0.01)
    solution = solved(of_matrix(scores), np.array([[1, 1], [1, 1], [2, 1], [3, 1]]))
    assert (solution.unmet.tolist(), solution.proven) == ([False, False, False, True], True)


def test_the_dual_bound_is_tight_where_a_floor_on_an_outputs_size_binds():
    counts, scores = simulated(400, 4, 2, 0)
    instance, score, cells = as_options(scores)
    problem = Candidates.of(instance, *np.divmod(cells.indices, 2), score, shape=counts.shape)
    target = counts / counts.sum(1, keepdims=True)
    solution = solve(problem, Constraints(target, 0.05, np.full(4, 98)))
    given_up = solution.original.score.sum() - solution.picks.score.sum()
    assert not solution.unmet.any()
    assert 0 <= solution.bound - solution.picks.score.sum() < 0.02 * given_up


@pytest.mark.parametrize("dense", [True, False])
def test_a_shortlist_gives_the_options_that_a_pass_over_all_candidates_gives(dense):
    rng, (counts, scores) = np.random.default_rng(0), simulated(300, 60)
    listed = np.nonzero(dense | (scores > -9))
    problem, penalties = Candidates.of(*listed, scores[listed], shape=counts.shape), np.zeros(counts.shape)
    for _ in range(40):
        penalties = penalties + rng.normal(0, 0.02, counts.shape)
        reach = np.where(rng.random(60) < 0.03, rng.choice([1, 3, np.inf], 60), 0.1)
        adjusted = np.where(dense | (scores > -9), scores - penalties, np.nan)
        regrets = np.nanmax(adjusted, (1, 2), keepdims=True) - adjusted
        of_best = reach[(regrets == 0).any(2).argmax(1)]
        expected = scores[regrets <= np.maximum(reach, of_best[:, None])[..., None]]
        assert problem.near(penalties, reach)[0].score.tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_an_output_that_cannot_meet_its_margin_comes_as_near_as_it_can(seed):
    counts, scores = simulated(60, 2, seed=seed)
    counts[0] = 1, 9
    scores[:, 0, 0] += 3
    scores[4:, 0, 1] = scores[
        :20, 1
    ] = -np.inf  # twenty are bound to the first output, and four can change group
    listed = np.nonzero(np.isfinite(scores))
    solution = solved(Candidates.of(*listed, scores[listed], shape=counts.shape), counts)
    assert (solution.unmet.tolist(), solution.proven) == ([True, False], True)
    assert solution.picks.counts(counts.shape)[0].tolist() == [16, 4]


def test_many_small_outputs_of_three_groups_end_near_the_bound():
    counts, scores = simulated(8000, 300, 3)
    solution = solved(of_matrix(scores), counts, keep=0.25)
    assert not solution.unmet.any()
    assert 0 <= 1 - solution.bound / solution.picks.score.sum() < 0.01
