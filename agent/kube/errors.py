"""The few ways in which a request to the API server fails."""

from agent.core.errors import Problem, Refused


class Unavailable(Problem):
    """Unreachable, too slow, overloaded or broken."""


class Forbidden(Refused):
    pass


class NotFound(Problem):
    pass


class Conflict(Problem):
    """The object exists already, or has changed since it was read."""


class Expired(Problem):
    """The server no longer has the history that a watch or a page asked for."""


def error_for(status: int, message: str, retry_after: float = 0) -> Problem:
    cause = f"the API server answered {status}: {message}"
    match status:
        case 401:
            return Refused(cause, "renew the token or the kubeconfig's credentials")
        case 403:
            return Forbidden(
                cause, "grant the permission (the chart does with topologyUpdater.rbac.create=true)"
            )
        case 404:
            return NotFound(cause, "check the name, and that its CRD is installed")
        case 409:
            return Conflict(cause, "none is needed unless it repeats; then stop the other writer")
        case 410:
            return Expired(cause, "none is needed: the objects are read again")
    if status == 429 or status >= 500:
        return Unavailable(cause, "check the API server's health and load", retry_after=retry_after)
    return Refused(cause, "check the installed CRD and the cluster's admission policies")
