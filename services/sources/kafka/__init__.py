"""Kafka as a log. Nothing is imported here, so that reading the settings loads no client."""
