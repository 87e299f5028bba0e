"""Where others find a learner's checkpoints: its state folder, or an object store that it publishes to.

In a store, each start of a learner makes a claim, `claims/CLAIM`, and writes only under `checkpoints/CLAIM/`.
No name is written twice, and a later claim's checkpoints outrank an earlier one's, however late those arrive.
So the store needs no lock and no conditional write, only listings that show what has been written.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from online_sgd.errors import Error, SettingsError

from .history import Entry, entries_of, history

_CLAIM = re.compile(r"\d{8}-[0-9a-f]{8}")


class Folder:
    """A state folder, or one checkpoint, read as a store is."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def entries(self) -> list[Entry]:
        return [Entry.unnumbered(self._path)] if self._path.is_file() else history(self._path)

    def read(self, entry: Entry) -> bytes:
        return entry.path.read_bytes()


class Store:
    """An entry's path is CLAIM/NAME. Calls raise Error while the store cannot be reached."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.sizes: dict[Entry, int] = {}  # as last listed
        try:
            import fsspec

            # Only a file system has folders to make. On S3, making one would create a misspelled bucket.
            options = {"auto_mkdir": True} if url.startswith("file://") else {}
            self._files, root = fsspec.url_to_fs(url, use_listings_cache=False, **options)
        except ImportError as error:
            raise SettingsError(f"{url}: {error}. For S3, pip install 'online-sgd[s3]'") from None
        except ValueError as error:
            raise SettingsError(f"{url}: {error}") from None
        self._root = root.rstrip("/")

    def entries(self) -> list[Entry]:
        """Oldest first."""
        with self._explained():
            found = self._files.find(f"{self._root}/checkpoints/", detail=True)
        sizes = {Path(*Path(name).parts[-2:]): details["size"] for name, details in found.items()}
        entries = entries_of(path for path in sizes if _CLAIM.fullmatch(path.parent.name))
        self.sizes = {entry: sizes[entry.path] for entry in entries}
        return sorted(entries, key=claim_of)

    def read(self, entry: Entry) -> bytes:
        with self._explained():
            return bytes(self._files.cat_file(self._key(entry.path)))

    def write(self, claim: str, name: str, data: bytes) -> None:
        with self._explained():
            self._files.pipe_file(self._key(Path(claim, name)), data)

    def remove(self, entry: Entry) -> None:
        with self._explained():
            self._files.rm_file(self._key(entry.path))

    def claims(self) -> list[str]:
        """Oldest first. The last is the one in force."""
        with self._explained():
            names = [Path(name).name for name in self._files.find(f"{self._root}/claims/")]
        return sorted(filter(_CLAIM.fullmatch, names))

    def claim(self) -> str:
        # Two learners that start together take the same number. The random part then ranks them.
        number = max((int(claim[:8]) for claim in self.claims()), default=0) + 1
        claim = f"{number:08d}-{secrets.token_hex(4)}"
        with self._explained():
            self._files.pipe_file(f"{self._root}/claims/{claim}", claim.encode())
        return claim

    def _key(self, path: Path) -> str:
        return f"{self._root}/checkpoints/{path.as_posix()}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each store's client has errors of its own
            raise Error(f"cannot use the store {self.url}: {error or repr(error)}") from None


def claim_of(entry: Entry) -> str:
    return entry.path.parent.name
