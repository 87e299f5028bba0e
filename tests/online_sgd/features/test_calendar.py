import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from tests.online_sgd.features.test_decoder import decoder, features, read


def parts(local):
    week = 24 * local.weekday() + local.hour
    named = {"hour": local.hour, "weekday": local.isoweekday(), "hour_of_week": week, "month": local.month}
    return {f"t.{name}={value}": 1 for name, value in named.items()}


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"])
def test_times_fall_where_zoneinfo_puts_them(zone):
    rng, values, expected = random.Random(0), [], []
    for _ in range(1500):
        moment = datetime.fromtimestamp(rng.uniform(0, 4e9), UTC)
        shifted = moment.astimezone(timezone(timedelta(minutes=15 * rng.randint(-48, 56))))
        values += [
            moment,
            shifted.isoformat(),
            f"{shifted:%F %T %z}",
            f"{moment:%FT%H:%MZ}",
            f"{moment:%F %T UTC}",
        ]
        values.append(shifted.replace(tzinfo=None))
        expected += [*[parts(moment.astimezone(ZoneInfo(zone)))] * 5, parts(shifted)]
    assert features(decoder(timezone=zone).objects([{"x": {"t": t}, "y": 1} for t in values])) == expected


def test_a_date_has_no_hour_and_a_time_no_day():
    assert read({"t": "1904-02-29"}) == {"t.weekday=1": 1, "t.month=2": 1}
    assert read({"t": "23:59:59.5"}) == {"t.hour=23": 1}


@pytest.mark.parametrize(
    "text", ["2023-02-29", "2024-13-01", "00:11:22:33:44:55", "24:30", "12:30 5", "2024-01-01-a"]
)
def test_what_only_looks_like_a_time_is_a_category(text):
    assert read({"t": text}) == {f"t={text}": 1}
