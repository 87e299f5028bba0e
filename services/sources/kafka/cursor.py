"""A place in Kafka: how it is saved, where it starts, and whether it still exists."""

import logging
from datetime import datetime
from typing import NamedTuple, Self

from online_sgd.errors import Error

from .. import Positions, Start
from .client import Admin, Offsets, Partition, Topic, UnavailableError

log = logging.getLogger(__name__)

Layout = dict[str, Topic]


class Cursor(NamedTuple):
    ids: dict[str, str]  # by topic; offsets mean nothing in another topic of the same name
    offsets: Offsets  # the next to read

    @classmethod
    def load(cls, positions: Positions) -> Self:
        topics = positions["topics"].items()
        return cls(
            {name: topic["id"] for name, topic in topics},
            {(name, int(number)): at for name, topic in topics for number, at in topic["offsets"].items()},
        )

    def dump(self) -> Positions:
        topics: Positions = {name: {"id": id, "offsets": {}} for name, id in self.ids.items()}
        for (name, number), offset in self.offsets.items():
            topics[name]["offsets"][str(number)] = offset
        return {"source": "kafka", "topics": topics}


def partitions(layout: Layout) -> list[Partition]:
    return [
        (name, number) for name, topic in layout.items() for number in range(topic.partitions)[topic.share]
    ]


def identify(layout: Layout) -> dict[str, str]:
    return {name: topic.id for name, topic in layout.items()}


def seek(admin: Admin, layout: Layout, to: Start | int) -> Cursor:
    """Each partition's first record from a time or an offset on, or its end if it has none."""
    every = partitions(layout)
    ends = admin.offsets(every, "latest")
    if isinstance(to, int):
        found = {key: max(first, to) for key, first in admin.offsets(every, "earliest").items()}
    else:
        found = admin.offsets(every, max(0, round(1000 * to.timestamp())) if isinstance(to, datetime) else to)
    offsets = {key: ends[key] if found[key] < 0 else min(found[key], ends[key]) for key in every}
    return Cursor(identify(layout), offsets)


def resume(admin: Admin, layout: Layout, saved: Cursor, skip_lost: bool) -> tuple[Cursor, int]:
    """Carry a cursor over to the topics as they are now. Also returns how many offsets it passes over."""

    def lose(what: str, then: str) -> None:
        if not skip_lost:
            raise Error(f"{what}. Pass --skip-lost to go on from {then}")
        log.warning("%s. Going on from %s", what, then)

    every = partitions(layout)
    firsts, ends = admin.offsets(every, "earliest"), admin.offsets(every, "latest")
    offsets = dict.fromkeys(every, 0) | saved.offsets
    for name, topic in layout.items():
        if saved.ids[name] not in ("", topic.id):
            lose(
                f'topic "{name}" was deleted and recreated, or this is another cluster: '
                f"its id is {topic.id}, but the saved offsets are in {saved.ids[name]}",
                "its start",
            )
            offsets |= {key: firsts[key] for key in every if key[0] == name}
            offsets = {key: at for key, at in offsets.items() if key[0] != name or key in firsts}
    if unseen := offsets.keys() - firsts.keys():
        # A topic never loses partitions, so the broker that answered is behind the others.
        raise UnavailableError(f"the broker does not know of partitions {sorted(unseen)} yet")
    lost = 0
    for key in every:
        offset, where = offsets[key], f'topic "{key[0]}" partition {key[1]}'
        if offset < firsts[key]:
            gap = f"offsets {offset} to {firsts[key] - 1} of {where} were deleted before they were learned"
            lose(gap, f"offset {firsts[key]}")
            lost += firsts[key] - offset
            offsets[key] = firsts[key]
        elif offset > ends[key]:
            lose(
                f"{where} ends at {ends[key]}, before the saved offset {offset}: Kafka lost records",
                "its end",
            )
            offsets[key] = ends[key]
    return Cursor(identify(layout), offsets), lost
