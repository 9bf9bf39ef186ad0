"""Virtual time."""

import heapq
import itertools
import random


class BrokenPromise(AssertionError):
    pass


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.time = 0.0
        self._agenda, self._order = [], itertools.count()

    def now(self):
        return self.time

    def utc(self):
        return f"{self.time:.6f}"

    def at(self, time, action, *arguments):
        heapq.heappush(self._agenda, (time, next(self._order), action, arguments))

    def after(self, delay_s, action, *arguments):
        self.at(self.time + delay_s, action, *arguments)

    def between(self, least, most):
        return least + (most - least) * self.random.random()

    def run_until(self, is_done):
        while not is_done():
            time, _, action, arguments = heapq.heappop(self._agenda)
            self.time = max(time, self.time)
            action(*arguments)

    def require(self, holds, promise, *details):
        if not holds:
            raise BrokenPromise(f"{promise}, at {self.time:.3f} s: {details}")
