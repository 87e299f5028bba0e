"""Failures that users can mend. Each message says what was wrong, where, and what to do."""


class Error(Exception):
    """Shown to users as one line, with no traceback."""


class SettingsError(Error, ValueError):
    """Settings that contradict each other, or the checkpoint."""


class BadRecordError(Error, ValueError):
    """A record that cannot be learned or scored."""


class CheckpointError(Error):
    """A checkpoint that is damaged, or is not one."""


class DivergedError(Error):
    """Training ran away. The weights are still finite, but the model learns no more."""
