"""A progress bar, which appears only on a terminal and once a job has lasted a second."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from .reader import Reader

_KNOWN_SIZE = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


@contextmanager
def progress(reader: Reader, words: Callable[[], str], wanted: bool = True) -> Iterator[Callable[[], None]]:
    """Yield a function that moves the bar to where the reader is, with a few words beside it."""
    sized = reader.format.fraction() is not None
    layout = _KNOWN_SIZE if sized else "{desc} [{elapsed}]"
    bar = tqdm(total=1, bar_format=layout, delay=1, miniters=0, leave=False, disable=None if wanted else True)

    def show() -> None:
        if not bar.disable and time.time() - bar.last_print_t >= bar.mininterval:
            bar.set_description_str(words(), refresh=False)
            bar.update((reader.format.fraction() or 0) - bar.n)

    with bar, nullcontext() if bar.disable else logging_redirect_tqdm():
        yield show
