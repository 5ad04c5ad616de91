class Error(Exception):
    """The base of this package's own errors."""


class DaemonError(Error):
    """The daemon could not be reached, refused the call, or went away."""


class ConfigError(Error):
    """A config value is missing, or is a secret that was read as plain text."""
