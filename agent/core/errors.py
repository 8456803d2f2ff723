"""The two kinds of failure that a person reads about. Both name the cause and the fix."""


class Problem(Exception):
    """Something outside this program is wrong. A daemon retries; a command exits."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; fix: {fix}")
        self.cause = cause
        self.fix = fix


class InputError(Problem):
    """Bad usage or a bad file. Trying again cannot help, so every command exits 2."""
