from online_sgd.services.sources.kafka.client import RefusedError, explain
from online_sgd.services.sources.kafka.settings import KafkaSettings


def test_a_topics_name_is_not_taken_for_a_refusal():
    for topic in "card-authorizations", "certificates":
        options = KafkaSettings(kafka="127.0.0.1:9092", topic=topic)
        assert not isinstance(explain(options, f"NotLeaderForPartitionError: {topic}"), RefusedError)
