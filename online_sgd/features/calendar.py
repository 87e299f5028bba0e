"""Where ISO 8601 dates and times fall in the day, the week and the year."""

from datetime import datetime
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from ..compiled.struct import Array, Struct, function, method

HOUR, DAY = 3600, 86400
UNKNOWN = -1


@cache
def _changes(timezone: str) -> Array:
    """When the zone's offset from UTC changes, from 1970 to 2100, and to what."""
    zone = ZoneInfo(timezone)

    def offset(second: int) -> int:
        local = datetime.fromtimestamp(second, zone).utcoffset()
        return int(local.total_seconds()) if local else 0

    changes = [(0, offset(0))]
    for low, high in pairwise(range(0, 0 if timezone == "UTC" else 130 * 365 * DAY, 7 * DAY)):
        if offset(high) != changes[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == changes[-1][1] else (low, middle)
            changes.append((high, offset(high)))
    return np.array(changes, np.int64)


@function
def _two_digits(text: Array, at: int, end: int) -> int:
    tens, units = (int(text[at]) - 48, int(text[at + 1]) - 48) if at + 2 <= end else (UNKNOWN, UNKNOWN)
    return 10 * tens + units if 0 <= tens <= 9 and 0 <= units <= 9 else UNKNOWN


@function
def _offset(text: Array, at: int, end: int) -> tuple[int, bool]:
    """The seconds of Z, UTC, +01, +0100 or +01:00, and whether the text is one of those."""
    size = end - at
    if size in (3, 5, 6) and (text[at] == ord("+") or text[at] == ord("-")):
        hour, minute = _two_digits(text, at + 1, end), _two_digits(text, end - 2, end) if size > 3 else 0
        valid = 0 <= hour <= 14 and 0 <= minute <= 59 and (size < 6 or text[at + 3] == ord(":"))
        return (HOUR * hour + 60 * minute) * (1 if text[at] == ord("+") else -1), valid
    utc = size == 3 and text[at] == ord("U") and text[at + 1] == ord("T") and text[at + 2] == ord("C")
    return 0, utc or (size == 1 and text[at] == ord("Z"))


@function
def _days(year: int, month: int, day: int) -> int:
    """Days since 1970. Years counted from March end in their leap day."""
    year, month = (year, month - 3) if month > 2 else (year - 1, month + 9)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469


@function
def _parts(second: int, dated: bool, timed: bool) -> tuple[int, int, int]:
    days = second // DAY
    year = 1970 + days * 400 // 146097 - 1
    while _days(year + 1, 3, 1) <= days:
        year += 1
    month = ((5 * (days - _days(year, 3, 1)) + 2) // 153 + 2) % 12 + 1
    return second % DAY // HOUR if timed else UNKNOWN, (days + 3) % 7 + 1 if dated else UNKNOWN, month


@function
def parse(text: Array, at: int, end: int) -> tuple[int, float, bool, bool, bool]:
    """The seconds since 1970 and their fraction; then whether the text has a date, a time and a zone."""
    nothing = 0, 0.0, False, False, False
    second, dated = 0, end - at >= 10 and text[at + 4] == ord("-") and text[at + 7] == ord("-")
    if dated:
        century, year = _two_digits(text, at, end), _two_digits(text, at + 2, end)
        month, day = _two_digits(text, at + 5, end), _two_digits(text, at + 8, end)
        if min(century, year) < 0 or not (1 <= month <= 12 and day >= 1):
            return nothing
        year += 100 * century
        second = DAY * _days(year, month, day)
        if second >= DAY * _days(year + month // 12, month % 12 + 1, 1):
            return nothing
        if at + 10 == end:
            return second, 0.0, True, False, False
        if text[at + 10] != ord("T") and text[at + 10] != ord(" "):
            return nothing
        at += 11
    hour, minute = _two_digits(text, at, end), _two_digits(text, at + 3, end)
    if not (
        min(hour, minute) >= 0 and minute < 60 and 60 * hour + minute <= 1440 and text[at + 2] == ord(":")
    ):
        return nothing
    second, at, fraction, unit = second + HOUR * hour + 60 * minute, at + 5, 0.0, 0.1
    seconds = _two_digits(text, at + 1, end)
    if 0 <= seconds <= 60 and text[at] == ord(":"):
        second, at = second + min(seconds, 59), at + 3
        if at + 1 < end and (text[at] == ord(".") or text[at] == ord(",")):
            at += 1
            while at < end and ord("0") <= text[at] <= ord("9"):
                fraction, unit, at = fraction + unit * (int(text[at]) - 48), unit * 0.1, at + 1
    if at == end:
        return second, fraction, dated, True, False
    offset, valid = _offset(text, at + (text[at] == ord(" ")), end)
    return (second - offset, fraction, dated, True, True) if valid else nothing


class Calendar(Struct):
    """Methods give the hour, the weekday (Monday is 1) and the month. The first two may be UNKNOWN."""

    changes: Array

    def __init__(self, timezone: str) -> None:
        self.changes = _changes(timezone)

    @method
    def of_moment(self, second: int) -> tuple[int, int, int]:
        low, high = 0, len(self.changes)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.changes[middle, 0] <= second else (low, middle)
        return _parts(second + self.changes[low, 1], True, True)

    @method
    def of_text(self, text: Array, at: int, end: int) -> tuple[int, int, int]:
        """A time with an offset is moved to the zone; one without is taken as local already."""
        second, _, dated, timed, zoned = parse(text, at, end)
        if not (dated or timed):
            return UNKNOWN, UNKNOWN, UNKNOWN
        return self.of_moment(second) if dated and zoned else _parts(second, dated, timed)
