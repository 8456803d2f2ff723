"""The kinds of failure that a person reads about. Each names the cause and the fix."""


class Problem(Exception):
    """Something outside this program is wrong. A daemon retries; a command exits."""

    def __init__(self, cause: str, fix: str, *, retry_after: float = 0) -> None:
        super().__init__(f"{cause}; fix: {fix}")
        self.cause = cause
        self.fix = fix
        self.retry_after = retry_after  # seconds that a retry must wait at least


class InputError(Problem):
    """Bad usage or a bad file. Trying again cannot help, so every command exits 2."""


class Refused(Problem):
    """A server understood and said no. A person has to act, so retries slow down."""


class CrdMissing(Problem):
    """A custom resource's definition is not installed."""
