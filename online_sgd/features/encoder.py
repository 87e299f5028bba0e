"""From a batch to rows: names become slots, and values are scaled and mapped."""

from .. import limits
from ..compiled.lanes import LANES, span
from ..compiled.struct import Array, Entry, Saved, Struct, inline, method
from ..settings import Settings
from .batch import LEARN, Batch
from .layout import Layout
from .lookahead import Lookahead
from .maps import Identity, feature_map
from .names import ABSENT, Names
from .rows import Rows
from .scaling import SCALERS, Scaler
from .vocabulary import Move, Vocabulary

# Why the encoder stopped before a record. Python does what is needed, or refuses the record.
NOTHING, MORE_SLOTS, MORE_VALUES, FIRST_EXAMPLE, NEW_CLASS, TOO_WIDE, WRONG_OUTPUTS, OFF_THE_GRID = range(8)
WIDEST = 2 * limits.FEATURES + 2  # values in a row


class Encoder(Struct):
    vocabulary: Vocabulary
    layout: Layout
    lookahead: Lookahead
    scaler: Scaler
    label_scaler: Scaler
    map: Identity
    classes: Names
    met: Saved[int]  # classes with an example so far
    regression: bool
    multiclass: bool
    grid: int  # with --shape, the only slots there are
    born: Saved[bool]  # an example has set the number of outputs, and the members
    need: int

    def __init__(self, settings: Settings) -> None:
        self.vocabulary, self.map, self.classes = Vocabulary(), feature_map(settings), Names(0)
        self.layout = Layout(self.vocabulary, settings.scale != "none" and not settings.shape)
        self.regression, self.multiclass = settings.task == "regression", settings.task == "multiclass"
        self.scaler, self.lookahead = SCALERS[settings.scale](), Lookahead(self.vocabulary)
        self.label_scaler = SCALERS[settings.scale if self.regression else "none"]()

    def resize(self, move: Move) -> None:
        self.vocabulary.resize(move)
        self.scaler.rearrange(move.columns(1, 1))
        self.map.resize(move)

    def bytes_per_slot(self) -> int:
        parts = (self.vocabulary, self.scaler, self.map)
        columns = (getattr(owner, name) for part in parts for _, owner, name in part.walk("column"))
        return sum(column.nbytes for column in columns) // self.vocabulary.capacity

    @method
    def encode(self, batch: Batch, start: int, stop: int, allowed: int, rows: Rows) -> int:
        """Fill `rows` from batch[start:stop], and return how far that got. Learning changes the scalers."""
        layout, vocabulary = self.layout, self.vocabulary
        rows.count, self.need = 0, NOTHING
        values = runs = first = scaled = 0
        shape = -1
        for record in batch.records[start : min(stop, start + len(rows.rows))]:
            row, action = rows.rows[rows.count], record.action & allowed
            learning = action & LEARN != 0
            most = 2 * record.size + self.map.size(record.size)
            if most > len(layout.slots) or most > WIDEST:
                self.need = TOO_WIDE if most > WIDEST else MORE_VALUES
                break
            if values + most > len(rows.values):
                break
            if learning and self.born and not self._read_label(batch, record, rows):
                break
            if record.term != shape or not layout.lasting:
                steady = layout.numbers if layout.indicated == layout.terms else 0
                self.lookahead.run(batch, start + rows.count, stop - 1, steady)
                if not self._arrange(batch, record, learning):
                    break
                shape, first = record.term, runs
                scaled, runs = layout.gather(rows.runs, runs)
            row.first, row.last, row.value = first, runs, values
            row.action, row.ticket, row.weight = action, record.ticket, record.weight
            self._fill(batch.values[record.value :], rows, row, scaled)
            if self.regression:
                self._scale_label(rows, learning)
            self.met += learning and row.novel
            vocabulary.examples += learning
            values += layout.size
            rows.count += 1
        return start + rows.count

    @inline
    def _fill(self, given: Array, rows: Rows, row: Entry, scaled: int) -> None:
        """Work out the row's values from those of its terms. Its runs up to `scaled` are numbers."""
        layout, learning = self.layout, row.action & LEARN != 0
        values, raws = rows.values[row.value : row.value + layout.size], rows.raws[row.value :]
        for offset in range(0, layout.size, LANES):
            at = span(offset, layout.size - offset)
            values[at] = raws[at] = given[span(offset, layout.terms - offset)]
        for run in rows.runs[row.first : scaled]:
            if run.size == 1:  # compiled apart, a lone feature reads only its own cache lines
                self._scale(run, 1, given, values, learning)
            else:
                self._scale(run, run.size, given, values, learning)
        for run in rows.runs[row.first : row.last if learning else row.first]:
            if run.size == 1:
                self.vocabulary.observe(span(run.slot, 1))
            else:
                self.vocabulary.observe(span(run.slot, run.size))
        values[0] = 1.0
        for offset in range(layout.terms, layout.indicated):
            values[offset] = 1.0
        self.map.apply(layout, values)

    @inline
    def _scale(self, run: Entry, size: int, given: Array, values: Array, learning: bool) -> None:
        at, place = span(run.slot, size), span(run.offset, size)
        x = given[place]
        values[place] = self.scaler.scale(at, x)
        if learning:
            self.scaler.observe(at, x)

    @method
    def _arrange(self, batch: Batch, record: Entry, learning: bool) -> bool:
        layout = self.layout
        layout.arrange(batch, record, learning and not self.grid)
        self.map.arrange(layout)
        if layout.full:
            self.need = MORE_SLOTS
        elif learning and self.grid and not layout.lasting:
            self.need = OFF_THE_GRID
        elif learning and not self.born:
            self.need = FIRST_EXAMPLE
        return self.need == NOTHING

    @inline
    def _read_label(self, batch: Batch, record: Entry, rows: Rows) -> bool:
        row = rows.count
        rows.rows[row].novel = False
        if self.multiclass:
            label = self.classes.find(record.category.key)
            rows.labels[row, 0] = rows.targets[row, 0] = label
            rows.rows[row].novel = label >= self.met
            self.need = NEW_CLASS if label == ABSENT else NOTHING
        elif record.outputs == rows.labels.shape[1]:
            for output in range(record.outputs):
                rows.labels[row, output] = rows.targets[row, output] = batch.labels[record.label + output]
        else:
            self.need = WRONG_OUTPUTS
        return self.need == NOTHING

    @inline
    def _scale_label(self, rows: Rows, learning: bool) -> None:
        outputs = rows.labels.shape[1]
        for output in range(0, outputs, LANES):
            at, place = span(output, outputs - output), span(rows.count * outputs + output, outputs - output)
            rows.centres[place], rows.spreads[place] = self.label_scaler.frame(at)
            if learning:
                label = rows.labels[place]
                rows.targets[place] = self.label_scaler.scale(at, label)
                self.label_scaler.observe(at, label)
