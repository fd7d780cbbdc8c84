from typing import Any


class StringIO:
    def __init__(self, initial_value: str = "", newline: str | None = None) -> None:
        self._text = initial_value
        self._position = 0

    def getvalue(self) -> str:
        return self._text

    def read(self, size: int = -1) -> str:
        end = len(self._text) if size < 0 else self._position + size
        text = self._text[self._position : end]
        self._position += len(text)
        return text

    def readline(self) -> str:
        end = self._text.find("\n", self._position)
        return self.read(end if end < 0 else end + 1 - self._position)

    def readlines(self) -> list[str]:
        *lines, last = self.read().split("\n")
        return [f"{line}\n" for line in lines] + ([last] if last else [])

    def write(self, text: str) -> int:
        end = self._position + len(text)
        self._text = self._text[: self._position] + text + self._text[end:]
        self._position = end
        return len(text)

    def seek(self, position: int) -> int:
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def isatty(self) -> bool:
        return False

    def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        """Nothing is held."""

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> str:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
