import math

import numpy as np

from online_sgd.compiled.lanes import LANES, inverse_root, span
from online_sgd.compiled.struct import Struct, method


class Functions(Struct):
    @method
    def exp(self, values):
        for start in range(0, len(values), LANES):
            at = span(start, len(values) - start)
            values[at] = math.exp(values[at])

    @method
    def inverse_root(self, values):
        for start in range(0, len(values), LANES):
            at = span(start, len(values) - start)
            values[at] = inverse_root(values[at])


def test_exp_is_numpys():
    given = np.concatenate([np.linspace(-708, 709, 10_001), np.linspace(-1, 1, 1000), [-1e9, 1e9]])
    Functions().exp(found := given.copy())
    np.testing.assert_allclose(found, np.exp(given.clip(-708, 709)), rtol=1e-13)


def test_the_inverse_root_has_twelve_digits():
    given = np.append(np.geomspace(1e-12, 1e300, 10_001), np.inf)
    Functions().inverse_root(found := given.copy())
    np.testing.assert_allclose(found, given.clip(max=1e300) ** -0.5, rtol=1e-12)
