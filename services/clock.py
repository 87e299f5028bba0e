"""Lines of a file carry no timestamps, so a join on them needs a field for its clock."""

import logging

from online_sgd.errors import SettingsError
from online_sgd.settings import Settings

log = logging.getLogger(__name__)


def require_clock(settings: Settings) -> None:
    if not settings.join_seconds or settings.time_field:
        return
    if settings.default_label is not None:
        raise SettingsError("without Kafka, --default-label needs --time-field to tell when a window closes")
    log.warning("no window will close, since the records have no time: name its field with --time-field")
