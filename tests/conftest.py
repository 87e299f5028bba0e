pytest_plugins = [
    "tests.fixtures.broker",
    "tests.fixtures.browser",
    "tests.fixtures.prometheus",
    "tests.fixtures.service",
]
