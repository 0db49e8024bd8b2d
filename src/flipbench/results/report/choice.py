"""The sentences on which arm to buy."""

from flipbench.core.formats.metrics import higher_is_better
from flipbench.core.formats.results import Expectation, Measurement, Result
from flipbench.results.report import wording
from flipbench.results.report.wording import quoted


def is_choice(result: Result) -> bool:
    """Returns whether a study asks which of several arms, at different prices, meets its expectations.

    Arms on one storage count only if each of those workloads has a lower bound on a rate. Otherwise the slower may be
    cheaper just by doing less.
    """
    priced = [m for m in result.measurements if m.expectations and m.monthly_usd is not None]
    prices: dict[str, float] = {}
    for m in priced:
        prices[m.arm] = max(prices.get(m.arm, 0), m.monthly_usd or 0)
    differ = len({(arm.storage, arm.clients) for arm in result.arms}) > 1
    has_rate = all(any(map(_asks_for_rate, m.expectations)) for m in priced)
    return len(set(prices.values())) > 1 and (differ or has_rate)


def _asks_for_rate(expectation: Expectation) -> bool:
    return higher_is_better(expectation.metric, expectation.figure) and expectation.bound.startswith((">", "≥"))


def none_sentence(result: Result) -> str:
    """Returns the sentence for a choice in which no arm will do, or ""."""
    verdicts: dict[str, set[str]] = {}
    for m in result.measurements:
        verdicts.setdefault(m.arm, set()).update(expectation.verdict for expectation in m.expectations)
    bursting = {m.arm for m in result.measurements if m.needs_burst}
    meeting = {arm for arm, own in verdicts.items() if own == {"met"}}
    if meeting - bursting:
        return ""
    is_open = any("missed" not in own for arm, own in verdicts.items() if arm not in bursting)
    meets = "was shown to meet" if is_open else "meets"
    return f"No arm {meets} every expectation{' without burst credits' if meeting else ''}."


def cheapest_sentence(result: Result) -> str:
    """Returns the sentence on the first arm of the ranking, which names any arm that may yet be cheaper."""
    if not result.ranking:
        return ""
    first = result.ranking[0]
    price = wording.dollars(first.monthly_usd)
    if len(result.arms) == 1:
        return f"The storage would cost about {price} a month."
    text = f"The cheapest arm that meets every expectation is {quoted(first.arm)}, at about {price} a month"
    text += cache_clause([m for m in result.measurements if m.arm == first.arm])
    if tied := [quoted(choice.arm) for choice in result.ranking[1:] if choice.monthly_usd == first.monthly_usd]:
        text += f"; {wording.some(tied, 1)} {'costs' if len(tied) == 1 else 'cost'} the same"
    undecided, unpriced = [], []
    for arm in result.arms:
        judged = [m for m in result.measurements if m.arm == arm.name and m.expectations]
        verdicts = {expectation.verdict for m in judged for expectation in m.expectations}
        prices = [m.monthly_usd for m in judged if m.monthly_usd is not None]
        if any(m.needs_burst for m in judged):
            continue
        if verdicts == {"met"} and len(prices) < len(judged):
            unpriced.append(quoted(arm.name))
        elif "missed" not in verdicts and prices and max(prices) < first.monthly_usd:
            undecided.append(quoted(arm.name))
    if undecided:
        text += f"; {wording.some(undecided, 1)} would cost less, but may or may not meet them"
    if unpriced:
        text += f"; no price is known for {wording.some(unpriced, 1)}, which met them too"
    return f"{text}."


def cache_clause(measurements: list[Measurement]) -> str:
    """Returns a clause that says so if a cache may be why an expectation was met, or ""."""
    met = (m for m in measurements if any(expectation.verdict == "met" for expectation in m.expectations))
    if any(finding.code == "fits-in-cache" for m in met for finding in m.findings):
        return ", though a cache may have served the I/O (fits-in-cache)"
    return ""


def bursting_sentence(result: Result) -> str:
    """Returns the sentence on the arms that are left out of the ranking only because their rate cannot last."""
    failing = {m.arm for m in result.measurements if any(e.verdict == "missed" for e in m.expectations)}
    arms = [*dict.fromkeys(quoted(m.arm) for m in result.measurements if m.needs_burst and m.arm not in failing)]
    if not arms:
        return ""
    if len(result.arms) == 1:
        return "The expected load needs burst credits, so it cannot last."
    needs, is_not = ("needs", "it is") if len(arms) == 1 else ("need", "they are")
    return f"{wording.some(arms, 2)} {needs} burst credits for the expected load, so {is_not} not ranked by price."
