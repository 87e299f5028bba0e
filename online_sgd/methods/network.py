"""Networks of convolutional and dense layers. A dense one is a convolution over its whole input."""

import math
from typing import ClassVar

import numpy as np

from ..compiled.lanes import LANES, Lanes, lanes, span, total, where, zeros
from ..compiled.struct import Array, Entry, Struct, inline, method
from ..features.rows import Rows
from ..features.vocabulary import Move
from ..settings import Settings
from .linear import Linear, Store
from .losses import sigmoid
from .weights import Weights

# A layer reads units[source:], an image with its channels last, and writes `filters` units for each of
# tall * wide positions of its window. The window is `lines` lines of `line` units, `pitch` apart. Each
# filter's weights, from weights[first:], are its window's and then its bias.
FIELDS = "source", "sink", "first", "filters", "tall", "wide", "lines", "line", "pitch", "channels"
LAYER = np.dtype([(name, "i8") for name in FIELDS])


class Identity(Struct):
    gain: ClassVar[float] = 1.0  # the first weights have the deviation gain / √inputs

    @inline
    def value(self, z: Lanes) -> Lanes:
        return z

    @inline
    def slope(self, value: Lanes) -> Lanes:
        """The derivative, from the value."""
        return 1.0


class ReLU(Identity):
    gain = math.sqrt(2)

    @inline
    def value(self, z: Lanes) -> Lanes:
        return where(z < 0, 0.0, z)

    @inline
    def slope(self, value: Lanes) -> Lanes:
        return where(value > 0, 1.0, 0.0)


class Sigmoid(Identity):
    gain = 4.0  # its slope at 0 is ¼

    @inline
    def value(self, z: Lanes) -> Lanes:
        return sigmoid(z)

    @inline
    def slope(self, value: Lanes) -> Lanes:
        return value * (1 - value)


class Image(Linear):
    """In place of a first layer: the features themselves, as the grid of --shape in slots 1 and up."""

    def size(self, slots: int, outputs: int) -> int:
        return 0

    def resize(self, weights: Weights, move: Move, outputs: int, head: int = 0) -> None:
        weights.rearrange(lambda old: np.pad(old, (0, head - len(old))))

    @inline
    def forward(self, weights: Store, rows: Rows, row: int, served: bool, out: Array) -> None:
        out[:] = 0
        for run in rows.runs[rows.of(row)]:
            for i in range(run.slot == 0, min(run.size, len(out) + 1 - run.slot)):
                out[run.slot + i - 1] = rows.values[rows.rows[row].value + run.offset + i]

    @inline
    def backward(self, weights: Store, rows: Rows, row: int, slopes: Array) -> None:
        pass


class Network(Struct):
    entry: Linear
    activation: Identity
    layers: Array
    raw: int  # how many of the first units have no activation
    units: Array
    errors: Array  # the loss's gradient in each unit

    def __init__(self, settings: Settings) -> None:
        self.activation = {"identity": Identity, "relu": ReLU, "sigmoid": Sigmoid}[settings.activation]()
        self.entry, side = Image() if settings.conv else Linear(), settings.kernel
        tall, wide, channels = (*settings.shape, 1, 1)[:3] if settings.conv else (1, 1, settings.hidden[0])
        self.raw = tall * wide * channels if settings.conv else 0
        windows = [(filters, side, side if wide > 1 else 1) for filters in settings.conv]
        windows += [(filters, 0, 0) for filters in (*settings.hidden[0 if settings.conv else 1 :], 1)]
        layers, source, first = [], 0, 0
        for filters, lines, columns in windows:
            sink = source + tall * wide * channels
            if not lines:
                tall, wide, channels, lines, columns = 1, 1, tall * wide * channels, 1, 1
            line, pitch = columns * channels, wide * channels
            tall, wide = tall - lines + 1, wide - columns + 1
            layers.append((source, sink, first, filters, tall, wide, lines, line, pitch, channels))
            source, first, channels = sink, first + filters * (lines * line + 1), filters
        self.layers = np.array(layers, LAYER)

    def intercept(self) -> int:
        return int(self._filters(self.layers[-1])[0, -1])

    def _filters(self, layer: Entry) -> Array:
        """The indices of a layer's weights, a row for each filter."""
        size = layer["lines"] * layer["line"] + 1
        return np.arange(int(layer["filters"] * size)).reshape(-1, size) + int(layer["first"])

    def size(self, slots: int, outputs: int) -> int:
        first, last = self.layers[0], self.layers[-1]
        return int(last["first"] + outputs * (last["line"] + 1) + self.entry.size(slots, first["sink"]))

    def resize(self, weights: Weights, move: Move, outputs: int) -> None:
        self.layers[-1]["filters"] = outputs
        self.units, self.errors = (zeros(self.layers[-1]["sink"] + outputs) for _ in range(2))
        self.entry.resize(weights, move, int(self.layers[0]["sink"]), self.size(0, outputs))
        weights.penalty.exempt(np.concatenate([self._filters(layer)[:, -1] for layer in self.layers]))

    def initialise(self, weights: Weights, features: int, random: np.random.Generator) -> None:
        """Later features start at 0. So does the last layer, but in a deep network that slows the others."""
        entry = weights.values[self.entry.head :][: features * self.entry.width]
        gain = self.activation.gain
        entry[:] = random.normal(0, gain / math.sqrt(features), len(entry))
        hidden = len(self.layers) - isinstance(self.entry, Image)
        for layer in self.layers if hidden > 1 else self.layers[:-1]:
            indices = self._filters(layer)[:, :-1]
            weights.values[indices] = random.normal(0, gain / math.sqrt(indices.shape[1]), indices.shape)

    @method
    def forward(self, weights: Weights, rows: Rows, row: int, served: bool, out: Array) -> None:
        units = self.units
        self.entry.forward(weights, rows, row, served, units[: self.layers[0].sink])
        for layer in self.layers:
            for unit in range(max(layer.source, self.raw), layer.sink, LANES):
                inputs = span(unit, layer.sink - unit)
                units[inputs] = self.activation.value(units[inputs])
            size = layer.lines * layer.line
            for position in range(layer.tall * layer.wide):
                corner = self._corner(layer, position)
                for filter in range(layer.filters):
                    first, sums = layer.first + filter * (size + 1), lanes(0.0)
                    for line in range(layer.lines):
                        for at in range(0, layer.line, LANES):
                            w = weights.read(span(first + line * layer.line + at, layer.line - at), served)
                            sums += w * units[span(corner + line * layer.pitch + at, layer.line - at)]
                    bias = weights.read(span(first + size, 1), served)
                    units[layer.sink + position * layer.filters + filter] = total(sums + bias)
        for output in range(len(out)):
            out[output] = units[len(units) - len(out) + output]

    @inline
    def _corner(self, layer: Entry, position: int) -> int:
        down, across = divmod(position, layer.wide) if position else (0, 0)
        return int(layer.source + down * layer.pitch + across * layer.channels)

    @method
    def backward(self, weights: Weights, rows: Rows, row: int, slopes: Array) -> None:
        units, errors = self.units, self.errors
        for unit in range(0, len(errors), LANES):
            errors[span(unit, len(errors) - unit)] = lanes(0.0)
        for output in range(len(slopes)):
            errors[len(errors) - len(slopes) + output] = slopes[output]
        for index in range(len(self.layers) - 1, -1, -1):
            layer = self.layers[index]
            size, positions = layer.lines * layer.line, layer.tall * layer.wide
            for filter in range(layer.filters):
                first, sink = layer.first + filter * (size + 1), layer.sink + filter
                for line in range(layer.lines):
                    for at in range(0, layer.line, LANES):
                        start, count = first + line * layer.line + at, layer.line - at
                        w, g = weights.read(span(start, count), False), lanes(0.0)
                        for position in range(positions):
                            error = errors[sink + position * layer.filters]
                            source = span(self._corner(layer, position) + line * layer.pitch + at, count)
                            g += error * units[source]
                            errors[source] += error * w
                        weights.push(start, count, g)
                bias = 0.0
                for position in range(positions):
                    bias += errors[sink + position * layer.filters]
                weights.push(first + size, 1, lanes(bias))
            for unit in range(max(layer.source, self.raw), layer.sink, LANES):
                inputs = span(unit, layer.sink - unit)
                errors[inputs] *= self.activation.slope(units[inputs])
        self.entry.backward(weights, rows, row, errors[: self.layers[0].sink])
