"""The one exception that users see."""


class FlowError(Exception):
    """A failure with a listed snake-case code and a message that names the cause."""

    line: int | None = None

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
