"""Late labels: examples are scored when their features come, and wait here to be learned.

A schedule (`Window` or `Delay`) packs records into a `Store`, keeps their places in a `Queue`,
and gives orders to score or to learn them. `Join` turns those orders into batches for the learner.
"""
