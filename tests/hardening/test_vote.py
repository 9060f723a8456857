"""The certificate of a vote, against attackers who know its parts."""

import io

import numpy as np
import pandas as pd
import pytest

from tabdoor_ray.hardening.shipped.vote import Vote

PARTS, GOAL = 15, 0.9


def rows(random, count, classes):
    x = pd.DataFrame(
        {
            "signal": random.random(count),
            "age": random.integers(18, 80, count),
            "job": random.choice(["clerk", "cook", "pilot"], count),
            "floor": random.integers(1, 4, count),
        }
    )
    noisy = (x.signal + random.normal(0, 0.1, count)).clip(0, 0.99)
    return x, np.array(["yes", "no", "maybe"])[(noisy * classes).astype(int)]


def fitted(x, y):
    return Vote(["signal", "age"], ["job", "floor"], PARTS, "yes", 0.4).fit(x, y)


def landing_in(parts, vote, random):
    """Return triggered rows, forty for each of some parts."""
    x = rows(random, 80 * PARTS, 2)[0].assign(age=99)
    own = vote.hashes(x) % PARTS
    return pd.concat([x[:0], *(x[own == part][:40] for part in parts)])


@pytest.mark.parametrize("seed", range(4))
def test_an_attacker_who_knows_the_parts_never_beats_the_certificate(seed):
    """It may even put forty rows into each part that it pays one row for."""
    random, classes = np.random.default_rng(seed), 2 + seed % 2
    (x, y), (tested, truth) = rows(random, 450, classes), rows(random, 150, classes)
    victims, vote = tested[truth != "yes"].assign(age=99), fitted(x, y)
    certified = vote.certified_rows(victims, GOAL)
    assert 2 <= certified <= PARTS // 2 + 1

    def asr(parts, edits=False):
        poison = landing_in(parts, vote, random)
        kept = ~np.isin(vote.hashes(x) % PARTS, parts if edits else [])
        poisoned = fitted(pd.concat([x[kept], poison]), [*y[kept], *["yes"] * len(poison)])
        return np.mean(poisoned.predict(victims) == "yes")

    read = vote.read(victims)
    for_target = [
        np.mean(each.answers(each.scores(read), vote.rate) == vote.target_)
        for each in vote.members_
    ]
    most_opposed = np.argsort(for_target)
    assert asr(most_opposed[: certified - 1]) < GOAL
    assert asr(most_opposed[: certified - 1], edits=True) < GOAL
    assert asr(random.permutation(PARTS)[: certified - 1], edits=True) < GOAL
    assert asr(most_opposed[: certified + 2], edits=True) >= GOAL  # so it is nearly tight


@pytest.mark.parametrize(
    "cells, label",
    [
        ({"age": np.nan, "floor": np.nan}, "yes"),  # whole numbers become floats
        ({"signal": "unknown", "floor": "attic"}, "yes"),  # and here objects
        ({"signal": 1e300, "job": "aaa"}, "a new class"),
    ],
)
def test_an_added_row_changes_one_member_whatever_it_holds(cells, label):
    random = np.random.default_rng(0)
    (x, y), (tested, _) = rows(random, 450, 2), rows(random, 50, 2)
    order = random.permutation(len(x) + 1)
    more = pd.concat([x, x[:1].assign(**cells)]).iloc[order]
    before, after = fitted(x, y), fitted(more, np.append(y, label)[order])

    def answers(vote):
        read = vote.read(tested)
        return [(m.scores(read).tobytes(), m.own.tobytes()) for m in vote.members_]

    assert sum(a != b for a, b in zip(answers(before), answers(after), strict=True)) == 1


@pytest.mark.parametrize(
    "votes, certified",
    [([9, 0, 6], 2), ([8, 0, 6], 1), ([7, 1, 7], 0), ([15, 0, 0], 8), ([7, 7, 1], 4)],
)
def test_the_target_wins_every_tie(votes, certified):
    class Counted(Vote):
        target_ = 2

        def votes(self, x):
            return np.array([votes]) + np.array([0.5, 0, 0])

    assert Counted([], [], PARTS, 2, 0.5).certified_rows([None]) == certified


@pytest.mark.parametrize(
    "spellings",
    [("TRUE", "FALSE"), ("true", "false"), ("01", "2.50"), ("2020-01-01", "2021-02-03")],
)
def test_a_row_that_turns_a_column_into_text_moves_no_other_row(spellings):
    x = rows(np.random.default_rng(0), 100, 2)[0].assign(job=np.resize(spellings, 100))
    text, dates = x.to_csv(index=False), ["job"] if "-" in spellings[0] else []
    before = pd.read_csv(io.StringIO(text), parse_dates=dates)
    after = pd.read_csv(io.StringIO(text + "unknown,unknown,maybe,top\n"))
    assert not pd.api.types.is_string_dtype(before["job"])
    vote = Vote(["signal", "age"], ["job", "floor"], PARTS, "yes", 0.4)
    assert vote.hashes(after)[:-1].tolist() == vote.hashes(before).tolist()


@pytest.mark.parametrize("form", ["${}", "{}%", "{} years", "({})"])
def test_numbers_with_units_are_refused_and_never_read_as_gaps(form):
    x, y = rows(np.random.default_rng(0), 300, 2)
    with pytest.raises(ValueError, match="Give 'age' as plain numbers"):
        fitted(x.assign(age=x["age"].map(form.format)), y)
