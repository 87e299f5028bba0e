"""Loading what the encoder will read for the next records, once the vocabulary has outgrown the cache."""

from ..compiled.lines import Lines
from ..compiled.memory import prefetch
from ..compiled.struct import Borrowed, Struct, inline
from .batch import NUMBER, PRESENCE, Batch
from .names import combine
from .scaling import Scaler
from .vocabulary import Vocabulary


class Lookahead(Struct):
    vocabulary: Borrowed[Vocabulary]
    counts: Lines
    scales: Lines

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.counts, self.scales = vocabulary, Lines(), Lines()

    def aim(self, scaler: Scaler) -> None:
        slots = self.vocabulary.capacity
        for lines, owner in ((self.counts, self.vocabulary), (self.scales, scaler)):
            lines.aim(owner, slots, 8 * slots * len(owner.marked("column")))

    @inline
    def run(self, batch: Batch, index: int, last: int, steady: int) -> None:
        """Each step needs what the one before it loaded, so it works on a nearer record.

        A record's first `steady` terms are in the cache already, as every record has them.
        """
        if not len(self.counts.starts):
            return
        names, records = self.vocabulary.names, batch.records
        far, middle = records[min(index + 3, last)], records[min(index + 2, last)]
        near = records[min(index + 1, last)]
        for offset in range(0, far.size, 2):
            prefetch(batch.terms, far.term + offset)
            prefetch(batch.values, near.value + offset)
        for term in batch.terms[middle.term + steady : middle.term + middle.size]:
            names.expect(term.key)
            if term.kind == NUMBER:
                names.expect(combine(term.key, PRESENCE))
        for term in batch.terms[near.term + steady : near.term + near.size]:
            slot = names.guess(term.key)
            prefetch(names.keys, slot)
            self.counts.load(slot)
            if term.kind == NUMBER:
                self.scales.load(slot)
                prefetch(names.keys, names.guess(combine(term.key, PRESENCE)))
