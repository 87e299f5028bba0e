"""The demo's stream: visits to an online shop, and whether each ends in a purchase."""

import math
import random
from typing import Any

EXAMPLE = {
    "product": "wool coat",
    "price": 80,
    "discount": 0.3,
    "minutes_on_site": 6,
    "returning": True,
    "device": "phone",
    "channel": "search",
}

SEASONS = ("winter", "summer")
# Pairs are in the order of the seasons. All figures add to the log-odds of a purchase.
PER_UNIT = {
    "price": (-0.02, -0.02),
    "discount": (2.0, 6.0),
    "minutes_on_site": (0.25, 0.1),
    "returning": (1.5, 1.5),
}
DEVICES = {"phone": (-1.0, 0.8), "desktop": (1.0, -0.8), "tablet": (0.0, 0.0)}
CHANNELS = {"search": (0.8, -0.5), "email": (0.5, 0.5), "social": (-1.0, 0.8), "direct": (0.0, 0.0)}
FABRICS = {"wool": 1.5, "fleece": 1.0, "velvet": 0.5, "cotton": -0.5, "silk": -1.0, "linen": -1.5}
GARMENTS = ("coat", "scarf", "jumper", "hat", "shirt", "dress", "shorts", "skirt", "jacket", "trousers")
# Fashion is new each season. From a mere change of sign, the model recovers too fast to watch.
_fashion = random.Random(1)
PRODUCTS = {
    f"{fabric} {garment}": (warmth + _fashion.gauss(0, 3), -warmth + _fashion.gauss(0, 3))
    for fabric, warmth in FABRICS.items()
    for garment in GARMENTS
}
CATEGORIES = {"product": PRODUCTS, "device": DEVICES, "channel": CHANNELS}


def visit(season: str, rng: random.Random) -> dict[str, Any]:
    numbers = {
        "price": round(rng.lognormvariate(3.8, 0.6), 2),
        "discount": rng.choice((0, 0, 0.1, 0.2, 0.3, 0.5)),
        "minutes_on_site": round(rng.gammavariate(2, 3), 1),
        "returning": rng.random() < 0.35,
    }
    categories = {name: rng.choice([*values]) for name, values in CATEGORIES.items()}
    now = SEASONS.index(season)
    odds = sum(PER_UNIT[name][now] * value for name, value in numbers.items()) - 1.8
    odds += sum(CATEGORIES[name][value][now] for name, value in categories.items())
    return {"x": numbers | categories, "y": int(rng.random() < 1 / (1 + math.exp(-odds)))}
