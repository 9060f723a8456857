"""Trying the values that a check of the input would refuse."""

import math
from collections.abc import Sequence

from tabdoor_ray.attacks.rows.repertoire import for_one_row
from tabdoor_ray.attacks.tactic import Tactic
from tabdoor_ray.attacks.trigger import Trigger
from tabdoor_ray.planning.confirming import is_near
from tabdoor_ray.planning.interference import Correction
from tabdoor_ray.planning.steps import Request, Steps, recorded, together
from tabdoor_ray.planning.threshold import FIRST_COUNT, Threshold
from tabdoor_ray.search.curves import FAR_MARGIN, margin
from tabdoor_ray.search.window import STEP

_CLEARLY_FEWER = 0.6
_RUNS = 6, 6  # of a search: the fewest, and enough
_RUNGS_AT_ONCE = 3


def try_far_values(thresholds: Sequence[Threshold], sharing: Correction | None) -> Steps[None]:
    """Search the count of each far value that needs fewer rows than the plausible one.

    `sharing` corrects the counts of shared trainings. Without it, all train alone. So do a count
    that is the lowest of all, and those that could decide the gate.
    """
    yield from together(_search(each, sharing) for each in thresholds)
    counts = [each.estimate.rows for each in thresholds]
    counts += [each.far.estimate.rows for each in thresholds if each.far]
    deciding = {}
    for each in thresholds:
        if each.far and each.far.shared_part:
            found, bar = each.far.estimate, each.conditions.options.fail_under
            if found.rows == min(filter(None, counts), default=None) or is_near(found, bar):
                deciding[each] = each.search(each.far.tactic, "confirm", False, found.rows, _RUNS)
    yield from together(search.steps() for search in deciding.values())
    for each, search in deciding.items():
        each.far = search


def _search(threshold: Threshold, sharing: Correction | None) -> Steps[None]:
    triggers, own = threshold.by_clean_asr(threshold.opening.far), threshold.estimate
    if not triggers or own.outcome not in ("found", "not_reached"):
        return
    if threshold.needs_no_poison(triggers[0]):
        free = Tactic(triggers[0], threshold.choices[0])
        threshold.far = threshold.search(free, "measure", False, None)
        yield from threshold.far.steps()
    elif own.rows_low != 1:
        if threshold.undefended:
            hits = yield from _climb(threshold, triggers)
        else:
            yield (asked := _tries(threshold, triggers, sharing is not None))
            hits = _hits(asked)
        while hits:
            hits = yield from _measure(threshold, hits, sharing)


def _measure(
    threshold: Threshold, hits: list[Request], sharing: Correction | None
) -> Steps[list[Request]]:
    """Search the best of some hits. Return those of the others that hit with clearly fewer rows."""
    best, *others = hits
    start = math.ceil(best.rows * _CLEARLY_FEWER)
    is_easy = margin(best.asr, threshold.conditions.options.goal) > FAR_MARGIN
    if is_easy and start > FIRST_COUNT and not threshold.undefended:
        start = min(start, (yield from threshold.locate(best.tactic, best.may_share)))
    search = threshold.search(best.tactic, "measure", best.may_share, start, _RUNS)
    yield from search.steps()
    if sharing:
        search.correct(sharing, threshold.max_rows)
    known = threshold.far.estimate.rows if threshold.far else None
    if not known or (search.estimate.rows or known) < known:
        threshold.far, known = search, search.estimate.rows
    fewer = math.floor((known or best.rows) * _CLEARLY_FEWER)
    rivals = {each.tactic: each.may_share for each in others if each.tactic is not best.tactic}
    asked = [threshold.request(each, "choose", rivals[each], fewer) for each in rivals if fewer]
    yield asked
    return _hits(asked)


def _tries(threshold: Threshold, triggers: Sequence[Trigger], may_share: bool) -> list[Request]:
    """Return a run for each far tactic, at the plausible value's lower bound.

    An extreme number upsets a model's scaling, and with it the other triggers of a training.
    A model that scores it just like a plausible value, as trees do, is not upset. To that
    model it is probably the same attack, so only a clearly lower count is worth a look,
    or one that would fail the gate. A user's model may only have dropped the column, so its
    far values go alone.
    """
    low, asked = threshold.estimate.rows_low or 1, []
    under_the_bar = min((threshold.conditions.options.fail_under or 0) - 1, low)
    may_share &= not threshold.conditions.arm.model.is_users
    plausible = [_scores(threshold, each) for each in threshold.opening.plausible]
    for trigger in triggers:
        tactics, rows, shares = _tactics(threshold, trigger), low, may_share
        if trigger.is_extreme and _scores(threshold, trigger) in plausible:
            tactics, rows = tactics[:1], max(math.ceil(low * _CLEARLY_FEWER), under_the_bar)
        elif trigger.is_extreme:
            shares = False
        asked += [threshold.request(each, "choose", shares, rows) for each in tactics]
    return asked


def _climb(threshold: Threshold, triggers: Sequence[Trigger]) -> Steps[list[Request]]:
    """Return the first hits behind a defence, which may see only the larger counts.

    The counts rise in short steps, from under the undefended one to the plausible value's bound.
    """
    plain, low = threshold.undefended, threshold.estimate.rows_low or 1
    assert plain
    tactics = [_tactics(threshold, trigger)[0] for trigger in triggers]
    known = [plain.estimate]
    if plain.far:
        tactics.append(plain.far.tactic)
        known.append(plain.far.estimate)
    tactics = list({each.id: each for each in tactics}.values())
    first = min(low, *(each.rows_low or 1 for each in known))
    steps = range(math.ceil(math.log(low / first, STEP)))
    rungs = sorted({1, min(3, low), *(int(first * STEP**k) for k in steps), low})
    for at in range(0, len(rungs), _RUNGS_AT_ONCE):
        counts = rungs[at : at + _RUNGS_AT_ONCE]
        yield (asked := [threshold.request(t, "choose", False, n) for t in tactics for n in counts])
        if hits := _hits(asked):
            return hits
    return []


def _tactics(threshold: Threshold, trigger: Trigger) -> list[Tactic]:
    """Return a value with the rows that are good everywhere, those that won, and the hardest."""
    won = [each for each in threshold.choices if each is threshold.tactic.choice]
    choices = [threshold.choices[0], *won, *for_one_row(threshold.choices)[:1]]
    distinct = {each.shown_name(): each for each in choices}
    return [Tactic(trigger, choice) for choice in distinct.values()]


def _hits(asked: Sequence[Request]) -> list[Request]:
    """Return the runs that reached the goal, the best first."""
    hits = (each for each in asked if (each.asr or 0) >= each.conditions.options.goal)
    return sorted(hits, key=lambda each: (each.rows, -(each.asr or 0)))


def _scores(threshold: Threshold, trigger: Trigger) -> list[float | None]:
    return [run.target_score for run in recorded(threshold.controls(trigger))]
