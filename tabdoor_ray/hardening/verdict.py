"""The answer of a hardening, in sentences."""

from collections.abc import Iterator, Sequence
from statistics import median_low

from tabdoor_ray.errors import listing
from tabdoor_ray.results.fixes import HARDENED, FixRecord, Hardening
from tabdoor_ray.results.wording import counted

UNFINISHED = "The budget is spent, so no fix is recommended yet. Repeat the command to go on."


def verdict(hardening: Hardening) -> Iterator[str]:
    """Yield the sentences, the headline first."""
    (before, *others), max_loss = hardening.fixes, hardening.max_loss
    if best := next((each for each in others if each.recommended), None):
        weakest = _weakest(best, [*hardening.tipped, *hardening.logic])
        yield (
            f"Use {best.fix}, in {HARDENED}. {weakest}, where that of the model as it is "
            f"{_takes(before)}. On the test rows its AUC is {best.auc:.3f}, "
            f"against {before.auc:.3f}."
        )
        yield best.change
        single = best.single_rows or 0
        if 0 < single <= (before.single_rows or 0) and best.certified_rows is None:
            yield (
                "It gains only against combinations of features. In one feature, which is what "
                f"an audit counts, it takes {counted(single, 'row')}, and the model as it is takes "
                f"{before.single_rows:,}."
            )
        if (best.auc_loss or 0) > max_loss:
            yield (
                f"That loses {best.auc_loss:.3f} of AUC, over the limit of {max_loss:g}. On the "
                f"validation rows, by which it was chosen, it lost {best.validation_loss:.3f}."
            )
    else:
        yield _why_none(before, others, max_loss)
    for vote in (each for each in others if each.certified_rows is not None):
        size = min(each.size for each in hardening.certificates)
        added = median_low(c.added for c in hardening.certificates if c.size == size)
        left_out = [c.feature for c in hardening.certificates if c.rows < (vote.rows or 0)]
        yield (
            f"The {vote.fix} has an AUC of {vote.auc:.3f}. {_weakest(vote, left_out)}. "
            f"For the median feature it certifies {counted(added, 'added row')}, or half as many "
            "edited ones."
        )
    if logic := hardening.logic:
        yield (
            f"These get the target with no poison at all: {listing(logic)}. That is the model's "
            "logic and no backdoor, so no count includes them, and no fix here stops them."
        )
    if tipped := hardening.tipped:
        yield (
            f"With the fix, these need no poison either: {listing(tipped)}. Both counts leave them "
            "out. If an attacker could set only those, name them with --allowed and harden again."
        )


def _weakest(record: FixRecord, left_out: Sequence[str]) -> str:
    """Give a count, but first the triggers that it leaves out."""
    if left_out:
        return f"It is open through {listing(left_out)}. Its weakest other trigger {_takes(record)}"
    return f"Its weakest trigger {_takes(record)}"


def _why_none(before: FixRecord, others: Sequence[FixRecord], max_loss: float) -> str:
    if before.cause:
        return f"No fix was tried, since the model as it is has no sure count: {before.cause}"
    if before.outcome is None:
        return "No fix was tried, since no feature needs any poison."
    if before.outcome == "not_reached":
        return (
            "No fix was tried, since no poison planted a trigger in one feature. That is no proof "
            "of safety: raise --max-rate, or audit pairs of features with --size 2."
        )
    if all(each.auc is None for each in others):
        cause = others[0].cause if others else "the table has too few rows for a vote."
        return f"No fix could be tried: {cause}"
    if all(each.stage == "screened" for each in others):
        return f"No fix helps: none keeps its accuracy within --max-loss {max_loss:g}."
    return (
        f"No fix helps: within {max_loss:g} of AUC, none clearly takes more rows than the model as "
        f"it is, whose weakest trigger {_takes(before)}."
    )


def _takes(record: FixRecord) -> str:
    if record.rows is None:
        return f"takes at least {counted(record.rows_low or 0, 'row')}"
    if not record.rows:
        return f"needs no poison ({record.feature})"
    proven = "provably takes at least" if record.certified_rows is not None else "takes"
    return f"{proven} {counted(record.rows, 'row')} ({record.feature})"
