"""Threads that help with a list of independent calls whenever a core is free. None of them takes the GIL."""

import functools
import os

import numba
import numpy as np

from .binding import invoke
from .memory import bytes_at, count_up, word_at
from .runtime import MANY, acquire, new_lock, release, release_gil, start_thread
from .struct import Array, Struct, function, inline, method

THREADS = 4  # past this, the longest call is all that is left to wait for
CALL = np.dtype([(name, "i8") for name in ("code", "struct", "argument")])  # addresses, for `invoke`
NEXT, FAILURES, COUNT, CALLS = range(4)  # the words of a job


def job_of(calls: Array) -> Array:
    return np.concatenate([[0, 0, len(calls)], calls.view(np.int64)])


@function
def _work(address: int) -> None:
    """Make the calls of a job that no other thread has taken."""
    job, call = bytes_at(address, 0), count_up(address + 8 * NEXT)
    while call < word_at(job, 8 * COUNT):
        at = 8 * (CALLS + 3 * call)
        if not invoke(word_at(job, at), word_at(job, at + 8), word_at(job, at + 16)):
            count_up(address + 8 * FAILURES)
        call = count_up(address + 8 * NEXT)


class Crew(Struct):
    """The caller works too, and waits only for calls that have begun. So a busy machine costs it little."""

    free: int  # a lock, held by the one caller that is being helped
    bells: Array  # by helper, a lock whose release calls it to the job
    replies: Array  # and one that it releases whenever it is ready for the next
    job: int

    def __init__(self, helpers: int) -> None:
        self.free = new_lock(held=False)
        self.bells, self.replies = (
            np.array([new_lock(held=True) for _ in range(helpers)], np.int64) for _ in range(2)
        )
        self.threads = [self._start(helper) for helper in range(helpers)]

    def _start(self, helper: int) -> object:
        stand_by = Crew._stand_by.compile(self, helper).entry_point  # type: ignore[attr-defined]
        return start_thread(lambda: stand_by(self, helper), int(self.replies[helper]))

    @method
    def _stand_by(self, helper: int) -> None:
        release_gil(MANY)
        while True:
            release(self.replies[helper])
            acquire(self.bells[helper], True)
            _work(self.job)

    @inline
    def run(self, job: Array, wanted: bool) -> bool:
        """Make every call, with help if it is wanted and no other caller has it. False if one fails."""
        address = int(np.int64(job.ctypes.data))
        job[NEXT] = job[FAILURES] = 0
        helped = wanted and acquire(self.free, False)
        if helped:
            self.job = address
            for bell in self.bells:
                release(bell)
        _work(address)
        if helped:
            for helper in range(len(self.bells)):
                if not acquire(self.bells[helper], False):  # else it never woke, and now will not
                    acquire(self.replies[helper], True)
            release(self.free)
        return not job[FAILURES]


@functools.cache
def _crew(helpers: int, process: int) -> Crew:
    """One for each process, since threads do not follow a fork."""
    return Crew(helpers)


def crew_for(calls: int) -> Crew:
    """Shared by the whole process. NUMBA_NUM_THREADS, which is the number of cores unless set, bounds it."""
    return _crew(min(calls, THREADS, numba.config.NUMBA_NUM_THREADS) - 1, os.getpid())
