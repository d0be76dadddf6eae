"""The exact expected return of a policy in Blackjack-v1, which deals from an endless deck."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import product

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
BUST, NATURAL = 0, 22


def _total(hard: int, ace: bool) -> int:
    return hard + 10 if ace and hard <= 11 else hard


@cache
def _dealer(hard: int, ace: bool, cards: int) -> Counter:
    """The chance of each final total."""
    total = _total(hard, ace)
    if total >= 17:
        return Counter({NATURAL if (total, cards) == (21, 2) else BUST if total > 21 else total: 1})
    finals = Counter()
    for card, chance in CARDS.items():
        for final, then in _dealer(hard + card, ace or card == 1, cards + 1).items():
            finals[final] += chance * then
    return finals


def expected_return(act: Callable[[tuple[int, int, int]], int]) -> float:
    @cache
    def value(hard: int, ace: bool, shown: int, dealt: bool = False) -> float:
        total = _total(hard, ace)
        if total > 21:
            return -1.0
        if act((total, shown, int(total != hard))):
            return sum(p * value(hard + card, ace or card == 1, shown) for card, p in CARDS.items())
        finals = _dealer(shown, shown == 1, 1)
        if dealt and total == 21:
            return 1 - finals[NATURAL]
        return sum(p * ((total > min(f, 21)) - (total < min(f, 21))) for f, p in finals.items())

    return sum(
        CARDS[a] * CARDS[b] * CARDS[shown] * value(a + b, 1 in (a, b), shown, True)
        for a, b, shown in product(CARDS, repeat=3)
    )
