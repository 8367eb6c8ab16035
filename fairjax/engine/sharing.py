"""Lets the runs on one seed's splits train each plain network, and shuffle the rows, only once."""

import contextlib
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

from fairjax.engine.checkpoints import Progress
from fairjax.engine.fit import Fit

_Trained = tuple[Fit, Progress]


class SharedFits:
    """Fits by key. A thread that needs one that is in progress waits for it, inside `waiting`."""

    def __init__(
        self, waiting: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext
    ) -> None:
        self._fits: dict[Hashable, Future[_Trained]] = {}
        self._waiting = waiting
        self.shuffles: dict[Hashable, Any] = {}

    def get(self, key: Hashable, train: Callable[[], _Trained]) -> _Trained:
        mine: Future[_Trained] = Future()
        if (fit := self._fits.setdefault(key, mine)) is mine:
            try:
                mine.set_result(train())
            except BaseException as error:
                mine.set_exception(error)
        with self._waiting():
            return fit.result()
