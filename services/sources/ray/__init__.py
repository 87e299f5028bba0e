"""A topic, read and decoded by Ray actors for one learner."""
