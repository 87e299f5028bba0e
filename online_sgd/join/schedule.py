"""When each example is scored and learned."""

import numpy as np

from ..compiled.runtime import release_gil, take_gil
from ..compiled.struct import Array, Entry, Saved, Struct, inline, method
from ..features.batch import LEARN, SCORE, Batch
from .queue import Queue
from .store import DAMAGED, FINE, Store

ORDERS = 1024  # at a time, so that a window that closes on millions holds nothing up
NOWHERE = -1
ORDER = np.dtype(
    [
        ("action", "i8"),
        ("slot", "i8"),  # the example's, which is also its ticket
        ("features", "i8"),  # places in the store; a label that is NOWHERE is the `value`
        ("label", "i8"),
        ("value", "f8"),
        ("message", "i4"),  # of the record at hand, if the order is about it; else NOWHERE
        ("item", "i4"),
    ]
)


class Schedule(Struct):
    store: Store
    examples: Queue
    pending: Saved[int]  # examples scored, and neither learned nor given up
    orders: Array
    ordered: int
    lack: int  # the bytes that the store needs before the next record
    busy: bool  # more is due than `orders` holds

    def __init__(self) -> None:
        self.store, self.examples, self.orders = Store(), Queue(), np.zeros(ORDERS, ORDER)

    def queues(self) -> list[Queue]:
        return [self.examples]

    def oldest(self) -> int:
        """The first place in the store that is still needed."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of the oldest entries while they are due, and there is `room`."""
        raise NotImplementedError

    def notice(self, record: Entry) -> bool:
        """Let time pass up to a record, and say whether the queues can take it. May be repeated."""
        raise NotImplementedError

    def take(self, batch: Batch, record: Entry) -> None:
        """Gives at most two orders."""
        raise NotImplementedError

    @method
    def run(self, batch: Batch, start: int, stop: int) -> int:
        """Give the orders for batch[start:stop], and return how far that got."""
        thread = release_gil(stop - start + self.busy * ORDERS)
        self.ordered, self.lack = 0, 0
        self.close()
        while start < stop and self.room():
            record = batch.records[start]
            ready = self.notice(record)
            self.close()
            self.lack = self.store.lack(batch, record)
            if self.lack or not ready or not self.room():
                break
            self.take(batch, record)
            self.close()
            start += 1
        self.busy = not self.room()
        take_gil(thread)
        return start

    @inline
    def room(self) -> bool:
        return self.ordered + 2 <= ORDERS

    @inline
    def order(self, action: int, slot: int, label: int, message: int, item: int) -> None:
        order, examples = self.orders[self.ordered], self.examples
        order.action, order.slot, order.message, order.item = action, slot, message, item
        order.features, order.label, order.value = examples.places[slot], label, examples.labels[slot]
        self.ordered += 1
        self.pending += 1 if action == SCORE else -1

    @method
    def fill(self, start: int, batch: Batch) -> int:
        """Unpack the orders from `start` on while the batch has room. Return how many, or -1 if damaged."""
        thread, store, problem = release_gil(self.ordered - start), self.store, FINE
        batch.count = store.terms = store.values = store.labels = store.text = 0
        for order in self.orders[start : self.ordered]:
            record = batch.records[batch.count]
            record.action, record.ticket = order.action, order.slot
            record.message, record.item = order.message, order.item
            problem = store.unpack(order.features, batch, True, order.label == order.features)
            if problem == FINE and order.label not in (NOWHERE, order.features):
                problem = store.unpack(order.label, batch, False, True)
            if problem != FINE:
                break
            if order.action == LEARN and order.label == NOWHERE:
                batch.labels[store.labels], record.label, record.outputs = order.value, store.labels, 1
                store.labels += 1
            batch.count += 1
        take_gil(thread)
        return -1 if problem == DAMAGED else batch.count


class Delay(Schedule):
    """Row i is learned just before row i + `rows` is scored, as in River's progressive validation."""

    rows: int

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = rows

    @method
    def oldest(self) -> int:
        return self.examples.first_place(self.store.next_place())

    @inline
    def close(self) -> None:
        examples = self.examples
        while examples.tail - examples.head >= self.rows and self.room():
            slot = examples.slot(examples.head)
            self.order(LEARN, slot, examples.places[slot], NOWHERE, NOWHERE)
            examples.head += 1

    @inline
    def notice(self, record: Entry) -> bool:
        return not self.examples.full()

    @inline
    def take(self, batch: Batch, record: Entry) -> None:
        slot = self.examples.push(self.examples.tail, 0.0, self.store.pack(batch, record, True, True))
        self.order(SCORE, slot, NOWHERE, record.message, record.item)
