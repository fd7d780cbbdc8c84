"""Output of any size, in bounded memory."""

import codecs


class Output:
    """Keeps both ends of a stream of text. Bytes that are not UTF-8 are replaced."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = self._tail = ""
        self._length = 0

    def write(self, data: bytes, *, final: bool = False) -> None:
        self._append(self._decoder.decode(data, final))

    def add_section(self, section: "Output | str") -> None:
        """Append text that starts on a line of its own."""
        if isinstance(section, str):
            head, tail, length = section, section, len(section)
        else:
            head, tail, length = section._head, section._tail, section._length
        if head and self._tail and not self._tail.endswith("\n"):
            self._append("\n")
        self._append(head)
        if length > len(head):
            self._tail, self._length = tail, self._length + length - len(head)

    def text(self) -> str:
        """What `cut_output` would make of the whole."""
        if self._length <= self._limit:
            return self._head
        kept = (self._limit - 64) // 2
        mark = f"[output cut: {self._length - 2 * kept} characters left out]"
        return f"{self._head[:kept]}\n{mark}\n{self._tail[-kept:]}"

    def _append(self, text: str) -> None:
        self._head += text[: self._limit - len(self._head)]
        self._tail = (self._tail + text)[-self._limit :]
        self._length += len(text)
