"""What a CSV cell means. Its own text decides, never its neighbours, so blocks may end anywhere."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from online_sgd import limits

from .settings import FileSettings

MISSING = ["", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N"]
MISSING += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
# Exactly what pyarrow reads as a float.
NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity|nan(?:\([0-9a-z_]*\))?))"
CODE = "^[0-9]+[eE][0-9]+$"
SPACES = " '\u00a0\u202f"
TRUTHS = ["true", "True", "TRUE", "false", "False", "FALSE"]

# By a cell's first and last bytes, whether it may be padded, or anything but text.
_SPECIAL = np.ones((256, 256), np.bool_)
_SPECIAL[33:127, 33:127] = False
_SPECIAL[list(b"0123456789+-.,")] = True
for _word in (*MISSING[1:], *TRUTHS):
    _SPECIAL[ord(_word[0]), ord(_word[-1])] = True
_SPECIAL[np.ix_(list(b"iI"), list(b"fFyY"))] = _SPECIAL[np.ix_(list(b"nN"), list(b"nN)"))] = True


def split(column: pa.Array, verbatim: bool, options: FileSettings) -> list[pa.Array]:
    """A column of text as its numbers, truth values and other text, each null where another is not."""
    plain = not options.date_format and _is_plain(column)
    text = column if plain else pc.utf8_trim_whitespace(column)
    if plain or verbatim:
        return [_without(text, pc.equal(text, ""))]
    text = _without(text, pc.is_in(text, pa.array(MISSING)))
    if options.date_format:
        text = _iso_dates(text, options.date_format)
    kinds = []
    spelled = _plain_numbers(text, options.decimal) if options.decimal else text
    numeric = pc.match_substring_regex(spelled, f"^{NUMBER}$").fill_null(False)
    if numeric.true_count:
        numbers = pc.if_else(numeric, spelled, None).cast(pa.float64())
        if is_huge(numbers):
            # A hexadecimal code such as 12e45678, which would cost its whole record.
            code = pc.and_(pc.greater(numbers, limits.MAGNITUDE), pc.match_substring_regex(text, CODE))
            numeric = pc.and_not(numeric, code.fill_null(False))
            numbers = pc.if_else(numeric, numbers, None)
        kinds.append(numbers)
        text = _without(text, numeric)
    truths = pc.is_in(text, pa.array(TRUTHS))
    if truths.true_count:
        kinds.append(pc.if_else(truths, text, None).cast(pa.bool_()))
        text = _without(text, truths)
    return [*kinds, text] if text.null_count < len(text) else kinds or [pa.nulls(len(text), pa.float64())]


def is_huge(numbers: pa.Array) -> bool:
    """Whether these cells must go through `split`, though pyarrow read them all as numbers."""
    return bool((numbers.to_numpy(zero_copy_only=False) > limits.MAGNITUDE).any())


def _is_plain(column: pa.Array) -> bool:
    """A quick proof that each cell is empty or bare text, as in most columns of categories."""
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int32)[column.offset : column.offset + len(column) + 1]
    if ends[0] == ends[-1]:
        return False
    text = np.frombuffer(data, np.uint8)
    first, last = text.take(ends[:-1], mode="clip"), text.take(ends[1:] - 1, mode="clip")
    return not np.any(_SPECIAL.take(first.astype(np.intp) << 8 | last), where=ends[1:] > ends[:-1])


def _without(text: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, text) if mask.true_count else text


def _plain_numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Respell 1.234,5 as 1234.5. What is no number under this decimal mark stays none."""
    groups = f"[{SPACES}{',' if decimal == '.' else '.'}]"
    grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9]\d?\d?({groups}\d\d\d)+([{decimal}]\d*)?$")
    if grouped.true_count:
        text = pc.if_else(grouped, pc.replace_substring_regex(text, groups, ""), text)
    if decimal == ",":
        text = pc.replace_substring(_without(text, pc.match_substring(text, ".")), ",", ".")
    return text


def _iso_dates(text: pa.Array, pattern: str) -> pa.Array:
    """Respell the cells that match a strptime pattern in ISO 8601, which the decoder reads."""
    times = pc.strptime(text, pattern, "s", error_is_null=True)
    if times.null_count == len(times):
        return text
    timed = any(code in pattern for code in ("%H", "%I", "%T", "%R"))
    return pc.coalesce((times if timed else times.cast(pa.date32())).cast(pa.string()), text)
