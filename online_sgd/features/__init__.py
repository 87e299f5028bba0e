"""From records to scaled, numbered features."""
