"""A library's failure on a user's input, as one DataError."""

from types import TracebackType

from lmpick.errors import DataError, LmpickError


class failing_as:
    """Readers raise anything on a broken file, Rust panics included, so all of it is caught."""

    def __init__(self, lead: str) -> None:
        self.lead = lead

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        panic = kind is not None and kind.__name__ == "PanicException"
        if isinstance(error, LmpickError | MemoryError) or not (
            isinstance(error, Exception) or panic
        ):
            return
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise DataError(f"{self.lead}: {reason[:200].rstrip('.') or 'it is damaged'}.") from error
