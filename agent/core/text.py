"""Text from files and from the cluster must not forge a line or drive the reader's terminal."""


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
