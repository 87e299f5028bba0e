"""The demo's stream: visits to an online shop, and whether each ends in a purchase."""

import math
import random
from typing import Any

EXAMPLE = {"price": 30, "discount": 0.3, "minutes_on_site": 6, "device": "phone", "channel": "email"}

# The log-odds of a purchase in each season: per unit of a number, and per category.
SEASONS: dict[str, dict[str, float]] = {
    "an ordinary week": {
        "base": -2.0,
        "price": -0.03,
        "discount": 1.0,
        "minutes_on_site": 0.4,
        "returning": 2.0,
        "desktop": 1.5,
        "phone": -1.0,
        "search": 1.5,
        "social": -2.0,
    },
    "the sales": {
        "base": -3.5,
        "price": 0.02,
        "discount": 12.0,
        "minutes_on_site": -0.25,
        "returning": -1.0,
        "desktop": -1.0,
        "phone": 1.5,
        "search": -1.5,
        "email": 2.0,
        "social": 1.0,
    },
}


def visit(season: str, rng: random.Random) -> dict[str, Any]:
    numbers = {
        "price": round(rng.lognormvariate(3.6, 0.6), 2),
        "discount": rng.choice((0, 0, 0.1, 0.2, 0.3, 0.5)),
        "minutes_on_site": round(rng.gammavariate(2, 3), 1),
        "returning": rng.random() < 0.35,
    }
    categories = {
        "device": rng.choices(("phone", "desktop", "tablet"), (55, 35, 10))[0],
        "channel": rng.choice(("search", "email", "social", "direct")),
        "country": rng.choice(("FR", "DE", "ES", "IT", "GB", "US")),
    }
    effects = SEASONS[season]
    odds = effects["base"] + sum(effects[name] * value for name, value in numbers.items())
    odds += sum(effects.get(value, 0) for value in categories.values())
    return {"x": numbers | categories, "y": int(rng.random() < 1 / (1 + math.exp(-odds)))}
