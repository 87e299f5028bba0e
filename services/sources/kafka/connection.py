"""One spell of reading, which lasts while the cluster answers and its topics stay as they were."""

import logging
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack, closing
from threading import Event

from .. import Start
from .background import background
from .client import Admin, Client, UnavailableError, find
from .cursor import Cursor, Layout, partitions, resume, seek
from .settings import KafkaSettings

log = logging.getLogger(__name__)

WATCH_SECONDS = 1.0


def survey(admin: Admin, options: KafkaSettings) -> Layout:
    return {name: find(admin, options, name)._replace(share=options.share) for name in options.topics}


class Connection:
    """Opening one blocks. After that a thread keeps `ends` fresh and tells the group what is saved."""

    def __init__(
        self,
        client: Client,
        options: KafkaSettings,
        start: Cursor | Start,
        saved: Callable[[], Cursor | None],
    ) -> None:
        self._options, self._saved = options, saved
        self._committed: Cursor | None = None
        self._commit_failures = 0
        self._closing = Event()
        self.problem: str | None = None  # trouble with some partitions, while the others are read
        with ExitStack() as stack:
            self._admin = stack.enter_context(closing(client.Admin(options)))
            self._layout = survey(self._admin, options)
            if isinstance(start, Cursor):
                self.cursor, self.lost = resume(self._admin, self._layout, start, options.skip_lost)
            else:
                self.cursor, self.lost = seek(self._admin, self._layout, start), 0
            self.ends = self._admin.offsets(partitions(self._layout), "latest")
            self.reader = stack.enter_context(closing(client.Reader(options, self.cursor.offsets)))
            self._clients = stack.pop_all()
        self.watch = background(self._watch)  # done once this connection must give way to a new one

    def unchanged(self) -> bool:
        """Ask whether the topics still have the same ids and partitions."""
        return survey(self._admin, self._options) == self._layout

    def close(self) -> None:
        """Commit once more, and close the clients. With the broker gone this may hang."""
        self._closing.set()
        wait([self.watch])
        self._clients.close()

    def _watch(self) -> None:
        while not self._closing.wait(WATCH_SECONDS):
            if not self.unchanged():
                return
            try:
                self.ends = self._admin.offsets(partitions(self._layout), "latest")
                self.problem = None
            except UnavailableError as fault:
                self.problem = str(fault)
            self._commit()
        self._commit()

    def _commit(self) -> None:
        saved = self._saved()
        if not saved or saved == self._committed or saved.ids != self.cursor.ids:
            return
        try:
            self._admin.commit(self._options.group, saved.offsets)
            self._committed, self._commit_failures = saved, 0
        except UnavailableError as fault:
            self._commit_failures += 1
            if self._commit_failures == 5:  # a new cluster takes a few tries to find the group a home
                log.warning(
                    'lag tools will be behind: cannot commit to group "%s": %s', self._options.group, fault
                )
