pytest_plugins = [
    "tests.fixtures.broker",
    "tests.fixtures.prometheus",
    "tests.fixtures.service",
]
