pytest_plugins = [
    "tests.fixtures.broker",
    "tests.fixtures.browser",
    "tests.fixtures.prometheus",
    "tests.fixtures.ray_cluster",
    "tests.fixtures.service",
    "tests.fixtures.s3",  # after the plugin that it imports
]
