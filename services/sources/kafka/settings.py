"""How to reach a topic. Commands that use Kafka mix these fields into their settings."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

TOPIC = r"^[A-Za-z0-9._-]{1,249}$"


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


class KafkaSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    kafka: str | None = Field(None, min_length=1, description="Brokers, as HOST:PORT[,HOST:PORT...].")
    topic: str | None = Field(None, pattern=TOPIC, description="The topic that holds the records.")
    label_topic: str | None = Field(None, pattern=TOPIC, description="The topic of labels, for a join.")
    settle_seconds: float = Field(
        2.0, ge=0, le=3600, description="How long a join waits for older records on idle partitions."
    )
    schema_registry: SecretStr | None = Field(
        None, description="Read Avro with the schemas at this URL, which may hold USER:PASSWORD@."
    )
    schema_registry_ca_file: str | None = Field(None, description="PEM authorities to trust for that URL.")
    kafka_client: Literal["auto", "kafka-python", "confluent-kafka"] = Field(
        "auto", description="The client library; auto is confluent-kafka when it is installed."
    )
    kafka_group: str | None = Field(
        None, min_length=1, description="The group that lag tools watch; online-sgd.TOPIC unless given."
    )
    kafka_timeout: float = Field(
        5.0, ge=0.5, le=60, description="Seconds until a silent broker counts as absent."
    )
    kafka_tls: bool | None = Field(
        None, description="Encrypt connections; on by default once a user or a certificate is given."
    )
    kafka_ca_file: str | None = Field(None, description="PEM authorities to trust in place of the system's.")
    kafka_cert_file: str | None = Field(None, description="The PEM client certificate, for mutual TLS.")
    kafka_key_file: str | None = Field(None, description="The PEM key of the client certificate.")
    kafka_key_password: SecretStr | None = Field(None, description="The password of that key.")
    kafka_sasl: Literal["scram-sha-512", "scram-sha-256", "plain"] = Field(
        "scram-sha-512", description="The SASL mechanism, used once a user is given."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(
        None, description="The SASL password; prefer the environment, since others can read flags."
    )
    dead_letter_topic: str | None = Field(None, pattern=TOPIC, description="Where skipped records go.")
    skip_lost: bool = Field(False, description="Go on past records that Kafka has deleted, and count them.")

    @property
    def topics(self) -> list[str]:
        return [name for name in (self.topic, self.label_topic) if name]

    @property
    def uses_tls(self) -> bool:
        if self.kafka_tls is None:
            return bool(self.kafka_username or self.kafka_ca_file or self.kafka_cert_file)
        return self.kafka_tls

    @property
    def kafka_protocol(self) -> str:
        return ("SASL_" if self.kafka_username else "") + ("SSL" if self.uses_tls else "PLAINTEXT")

    @property
    def share(self) -> slice:
        """Which partitions to read."""
        return slice(None)

    @property
    def group(self) -> str:
        return self.kafka_group or f"online-sgd.{self.topic}"

    @model_validator(mode="after")
    def _check_kafka(self) -> Self:
        for given, needed in [
            ("topic", "kafka"),
            ("dead_letter_topic", "kafka"),
            ("label_topic", "kafka"),
            ("schema_registry", "kafka"),
            ("schema_registry_ca_file", "schema_registry"),
            ("kafka_username", "kafka_password"),
            ("kafka_password", "kafka_username"),
            ("kafka_cert_file", "kafka_key_file"),
            ("kafka_key_file", "kafka_cert_file"),
        ]:
            if getattr(self, given) is not None and getattr(self, needed) is None:
                raise ValueError(f"--{given} needs --{needed}".replace("_", "-"))
        for address in self.kafka.split(",") if self.kafka else ():
            host, _, port = address.strip().rpartition(":")
            if not host or "/" in host or "@" in host or not port.isdecimal() or not 0 < int(port) < 65536:
                raise ValueError("--kafka must be HOST:PORT, or several with commas between")
        if self.dead_letter_topic in self.topics:
            raise ValueError(
                "--dead-letter-topic must differ from --topic and --label-topic, or bad records would loop"
            )
        if self.label_topic is not None and self.label_topic == self.topic:
            raise ValueError("leave --label-topic out when labels come on --topic itself")
        if not self.uses_tls and (self.kafka_ca_file or self.kafka_cert_file):
            raise ValueError("certificates are given, but --kafka-tls is off")
        return self
