"""Arithmetic in a function that another calls, for as many rounds as the argument says."""

import sys


def spin(steps):
    total = 0
    for number in range(steps):
        total += number ^ (total >> 3)
    return total


def work(rounds):
    total = 0
    for _ in range(rounds):
        total += spin(1000)
    return total


print(work(int(sys.argv[1])))
