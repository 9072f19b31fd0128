"""Writes the table that the statistics are tested on: python make_table.py >scipy.csv"""

import scipy
from scipy.stats import binomtest


def upper_bound(events: int, tries: int) -> float:
    interval = binomtest(events, tries, alternative="less").proportion_ci(0.95, "exact")
    return float(interval.high)


def tries_for(rate: float) -> int:
    """Searches scipy's bound, so that it does not share our formula."""
    low, high = 0, 10**7
    while high - low > 1:
        middle = (low + high) // 2
        if upper_bound(0, middle) <= rate:
            high = middle
        else:
            low = middle
    return high


print(f"# Made by make_table.py with scipy {scipy.__version__}.")
for tries in (1, 2, 3, 5, 6, 10, 20, 46, 59, 100, 299, 1000, 20000):
    for events in sorted({0, 1, 2, tries // 10, tries // 3, tries * 49 // 100, tries // 2, tries - 1, tries}):
        if events <= tries:
            print(f"upper_bound,{events},{tries},{upper_bound(events, tries)!r}")
            print(f"sign_test,{events},{tries - events},{float(binomtest(events, tries).pvalue)!r}")
for rate in (0.99, 0.9, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.001, 0.0001, 0.00001):
    print(f"tries_for,{rate},0,{tries_for(rate)}")
