"""Ad traffic for docs/clicks.md: 1,000 impressions a second, of which 2% are clicked a few seconds later."""

import argparse
import heapq
import json
import random
import time
import uuid
from contextlib import suppress

from kafka import KafkaAdminClient, KafkaProducer

RATES = {"shoes": 0.04, "bikes": 0.015, "loans": 0.005}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kafka", help="HOST:PORT")
parser.add_argument("--create", action="store_true", help="only create the topics, empty")
parser.add_argument("--lose-clicks", action="store_true", help="as when the click tracker is down")
options = parser.parse_args()

if options.create:
    topics = {name: {"num_partitions": 3} for name in ("impressions", "clicks")}
    KafkaAdminClient(bootstrap_servers=options.kafka).create_topics(topics)
    parser.exit(message="created impressions and clicks\n")

producer = KafkaProducer(bootstrap_servers=options.kafka, linger_ms=20)
clicks, due = [], time.time()
with suppress(KeyboardInterrupt):
    while True:
        for _ in range(50):
            id, campaign = uuid.uuid4().hex, random.choice(list(RATES))
            impression = {"id": id, "x": {"campaign": campaign, "device": random.choice(["phone", "desk"])}}
            producer.send("impressions", json.dumps(impression).encode())
            if random.random() < RATES[campaign] and not options.lose_clicks:
                heapq.heappush(clicks, (time.time() + random.expovariate(1 / 3), id))
        while clicks and clicks[0][0] <= time.time():
            producer.send("clicks", json.dumps({"id": heapq.heappop(clicks)[1]}).encode())
        due += 0.05
        time.sleep(max(due - time.time(), 0))
producer.close()
