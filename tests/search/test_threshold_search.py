import math
from itertools import cycle, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabdoor_ray.errors import UserError
from tabdoor_ray.search import DEFAULT_PRECISION, Estimate, ThresholdSearch

STEP_LEVELS = [(0, 1), (0.1, 0.95), (0.85, 1)]


def finish(search, train):
    """Run a search to its end, and return the rounds that it asked for."""
    rounds = []
    while not search.done:
        rounds.append(search.ask())
        for rows in rounds[-1]:
            search.tell(rows, train(rows))
    return rounds


def graded(threshold, floor=0.0, ceiling=1.0, noise=0.3, seed=0):
    """Return runs whose rise from floor to ceiling is 90% complete at `threshold`."""
    rng = np.random.default_rng(seed)

    def train(rows):
        asr = floor + (ceiling - floor) / (1 + (threshold / rows) ** 2 / 9)
        return 1 / (1 + (1 / asr - 1) * math.exp(rng.normal(0, noise)))

    return train


def test_only_a_count_well_over_the_bar_ends_the_search_early():
    def runs(seed, bar):
        search = ThresholdSearch(1000, start=100, bar=bar)
        return sum(map(len, finish(search, graded(100, noise=0.7, seed=seed))))

    def mean_runs(bar):
        return np.mean([runs(seed, bar) for seed in range(30)])

    assert mean_runs(10) < mean_runs(None) - 2
    assert mean_runs(50) > mean_runs(None) - 1


def test_a_graded_curve_is_found_and_stops_at_the_precision():
    search = ThresholdSearch(2048)
    rounds = finish(search, graded(100))
    found = search.estimate()
    assert found.outcome == "found"
    assert found.rows_low <= 100 <= found.rows_high <= DEFAULT_PRECISION * found.rows_low
    assert sum(map(len, rounds)) < 12


def test_more_runs_narrow_the_interval():
    widths = []
    for max_runs in (6, 12, 36):
        search = ThresholdSearch(10**5, max_runs=max_runs, precision=1)
        assert sum(map(len, finish(search, graded(700)))) == max_runs
        widths.append(search.estimate().rows_high / search.estimate().rows_low)
    assert widths[0] > widths[1] > widths[2]


@pytest.mark.parametrize("goal", [0.05, 0.5, 0.99])
def test_the_goal_moves_the_threshold(goal):
    search = ThresholdSearch(10**5, goal=goal)
    finish(search, graded(1000, noise=0.1))
    truth = 1000 * math.sqrt(goal / (1 - goal) / 9)
    assert search.estimate().rows_low <= truth <= search.estimate().rows_high


def exact_step(decades, place, levels):
    """Return a step's count, and the search's estimate of it."""
    max_rows = round(10**decades)
    step = round(max_rows**place)
    search = ThresholdSearch(max_rows)
    finish(search, lambda rows: levels[rows >= step])
    return step, search.estimate()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.floats(0, 7), st.floats(0, 1), st.sampled_from(STEP_LEVELS))
def test_an_exact_step_is_always_in_the_interval(decades, place, levels):
    step, found = exact_step(decades, place, levels)
    assert found.rows_low <= step <= found.rows_high


def test_nearly_every_exact_step_comes_back_tightly():
    rng = np.random.default_rng(0)
    steps = [exact_step(rng.uniform(0, 7), rng.random(), each) for each in STEP_LEVELS * 50]
    assert np.mean([abs(found.rows - step) <= max(1, 0.15 * step) for step, found in steps]) > 0.99
    assert np.mean([found.rows_high <= 1.5 * found.rows_low + 1 for _, found in steps]) > 0.97


def test_controls_that_reach_the_goal_end_the_search_after_round_one():
    search = ThresholdSearch(2048)
    for rows in search.ask():
        search.tell(rows, 0.99)
    for asr in (0.95, None, 0.93, 0.7):
        search.tell(0, asr)
    assert search.done
    assert search.ask() == []
    assert search.estimate() == Estimate("no_poison_needed")


def test_controls_under_the_goal_change_nothing():
    plain, controlled = ThresholdSearch(2048), ThresholdSearch(2048)
    for asr in (0.2, 0.95, 0.4):
        controlled.tell(0, asr)
    assert finish(plain, graded(50)) == finish(controlled, graded(50))
    assert plain.estimate() == controlled.estimate()


def test_a_high_clean_asr_still_gives_a_threshold():
    search = ThresholdSearch(10**5)
    search.tell(0, 0.8)
    finish(search, graded(900, floor=0.8, noise=0.1))
    halfway = 900 / 3
    assert search.estimate().rows_low <= halfway <= search.estimate().rows_high < 3 * halfway


@pytest.mark.parametrize("ceiling", [0.02, 0.5, 0.85])
def test_a_plateau_under_the_goal_is_not_reached_and_was_tried_at_the_limit(ceiling):
    search = ThresholdSearch(50_000)
    rounds = finish(search, graded(30, ceiling=ceiling, noise=0.1))
    estimate = search.estimate()
    assert (estimate.outcome, estimate.rows, estimate.rows_high) == ("not_reached", None, None)
    assert estimate.rows_low > 25_000
    tried = sorted({rows for asked in rounds for rows in asked})
    assert (tried[0], tried[-1]) == (1, 50_000)
    assert all(high <= max(low + 1, 1.4 * low) for low, high in pairwise(tried))


@pytest.mark.parametrize("max_runs", [1, 2, 4])
def test_even_a_small_budget_tries_the_limit_before_not_reached(max_runs):
    search = ThresholdSearch(10**7, max_runs=max_runs)
    assert max(map(max, finish(search, lambda rows: 0.01))) == 10**7
    assert search.estimate().outcome == "not_reached"


def test_one_collapsed_run_does_not_hide_the_threshold():
    covered = []
    for seed in range(40):
        search, train = ThresholdSearch(10**5), graded(40, seed=seed)
        *smaller, largest = search.ask()
        search.tell(largest, 0.0)
        for rows in smaller:
            search.tell(rows, train(rows))
        finish(search, train)
        found = search.estimate()
        assert 40 / 1.5 < found.rows < 40 * 1.5
        covered.append(found.rows_low <= 40 <= found.rows_high)
    assert np.mean(covered) >= 0.85


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 2000), st.floats(1.5, 20), st.booleans())
def test_a_window_is_found_wherever_it_lies(step, width, behind_a_defence):
    undefended = ThresholdSearch(5000)
    finish(undefended, lambda rows: float(rows >= step))
    search = ThresholdSearch(5000, undefended=undefended.estimate() if behind_a_defence else None)
    finish(search, lambda rows: float(step <= rows <= step * width))
    found = search.estimate()
    assert found.outcome == "found" and found.rows_low <= step <= found.rows_high


def test_behind_a_defence_a_window_is_found_under_a_second_rise():
    search = ThresholdSearch(5000, undefended=Estimate("found", 10, 8, 13))
    finish(search, lambda rows: float(40 <= rows <= 60 or rows >= 900))
    assert search.estimate().rows_low <= 40 <= search.estimate().rows_high <= 60


def test_a_defence_may_open_a_window_far_under_the_undefended_count():
    search = ThresholdSearch(500, undefended=Estimate("found", 450, 390, 500))
    finish(search, lambda rows: float(2 <= rows <= 3))
    assert search.estimate().rows_low <= 2 <= search.estimate().rows <= 3


def test_a_lone_hit_is_retested_before_it_is_dismissed():
    search, told = ThresholdSearch(5000), []

    def train(rows):
        told.append(rows)
        return 0.95 if len(told) == 1 else 0.02

    finish(search, train)
    assert told.count(told[0]) >= 4
    assert search.estimate().outcome == "not_reached"


def test_counts_that_cannot_be_trained_are_not_vouched_for():
    search = ThresholdSearch(2048)
    finish(search, lambda rows: None if 3 <= rows <= 5 else 0.01)
    assert search.estimate() == Estimate("model_failed")


@pytest.mark.parametrize("failure", [None, math.nan])
def test_runs_that_keep_failing_are_model_failed(failure):
    search = ThresholdSearch(2048)
    assert len(finish(search, lambda rows: failure)) == 2
    assert search.estimate() == Estimate("model_failed")


def test_failures_at_the_limit_are_not_a_failed_attack():
    search = ThresholdSearch(2048)
    finish(search, lambda rows: None if rows == 2048 else 0.01)
    assert search.estimate() == Estimate("model_failed")


def test_a_failed_round_is_asked_again_and_spends_its_runs():
    search = ThresholdSearch(2048, precision=1)
    first = search.ask()
    for rows in first:
        search.tell(rows, None)
    rounds = finish(search, graded(100))
    assert rounds[0] == first
    assert len(rounds) == 3
    assert search.estimate().outcome == "found"


def test_ask_lists_what_is_still_untold():
    search = ThresholdSearch(2048)
    low, middle, high = search.ask()
    search.tell(middle, 0.5)
    assert search.ask() == search.ask() == [low, high]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("max_rows", value) for value in (0, -1, 2.5, True, "9", None)],
        *[("goal", value) for value in (0, 1, 90, math.nan, "0.9")],
        *[("precision", value) for value in (0.5, math.nan, None)],
        ("max_runs", 0),
        ("runs_per_round", 0),
    ],
)
def test_a_bad_argument_is_refused_by_name_and_value(name, value):
    with pytest.raises(UserError, match=f"^{name} .* not {value!r}"):
        ThresholdSearch(**{"max_rows": 100, name: value})


@pytest.mark.parametrize("asr", [-0.1, 90, math.inf, "0.5"])
def test_a_bad_asr_is_refused_and_the_run_stays_asked(asr):
    search = ThresholdSearch(2048)
    asked = search.ask()
    with pytest.raises(UserError, match="asr must be from 0 to 1"):
        search.tell(asked[0], asr)
    assert search.ask() == asked


def test_a_count_that_was_not_asked_is_refused():
    with pytest.raises(UserError, match=r"not 4096\. Still asked: "):
        ThresholdSearch(2048).tell(4096, 0.5)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    max_rows=st.integers(1, 50) | st.integers(1, 10**9),
    goal=st.floats(0.001, 0.999),
    runs_per_round=st.integers(1, 5),
    results=st.lists(
        st.none() | st.sampled_from([0, 1]) | st.floats(0, 1), min_size=1, max_size=14
    ),
    shuffler=st.randoms(),
)
@pytest.mark.filterwarnings("error")
def test_any_results_in_any_order_give_one_valid_answer(
    max_rows, goal, runs_per_round, results, shuffler
):
    one, other = (ThresholdSearch(max_rows, goal, len(results), runs_per_round) for _ in range(2))
    assert len(one.ask()) == min(runs_per_round, len(results))
    results = cycle(results)
    while not one.done:
        asked = one.ask()
        assert asked == other.ask()
        assert all(type(rows) is int and 1 <= rows <= max_rows for rows in asked)
        told = [(rows, next(results)) for rows in asked]
        for run in told:
            one.tell(*run)
        for run in shuffler.sample(told, len(told)):
            other.tell(*run)
            if run is told[0]:
                other.estimate()

    estimate = one.estimate()
    assert other.done
    assert other.estimate() == estimate
    if estimate.outcome == "found":
        assert 1 <= estimate.rows_low <= estimate.rows <= estimate.rows_high <= max_rows
    else:
        assert estimate.rows is estimate.rows_high is None


@pytest.mark.parametrize("needed", [6, 12, 40])
def test_a_start_that_is_far_too_low_still_gives_a_close_count(needed):
    search = ThresholdSearch(16_000, start=1)
    while not search.done:
        for rows in search.ask():
            odds = 9 * (rows / needed) ** 2
            search.tell(rows, odds / (1 + odds))
    found = search.estimate()
    assert (
        found.rows_low <= needed <= found.rows_high and needed / 1.3 <= found.rows <= needed * 1.3
    )
