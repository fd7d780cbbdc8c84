"""Whether a file's own motion vectors can be used. They do not say which frame they point into."""

from watchgym.components.video.containers import Layout

_ONE_REFERENCE = ("mpeg1video", "mpeg2video", "mpeg4")
_PLAIN_PROFILES = (66, 77, 88)  # whose sequence header says nothing of chroma or depth


def obstacle(layout: Layout) -> str | None:
    """Why the header rules the file's vectors out, if it does."""
    codec = layout.metadata.codec
    if codec in _ONE_REFERENCE:
        return None
    if codec != "h264":
        return f"{codec} gives no motion vectors"
    return None if _h264_references(layout.header) == 1 else "its frames may have several references"


def _h264_references(header: bytes) -> int | None:
    """`max_num_ref_frames` of the sequence parameter set, or None for a form that is not read here."""
    if header[:1] == b"\x01":  # as MP4 and Matroska store it
        body = header[9:]
    else:
        units = header.split(b"\x00\x00\x01")[1:]
        body = next((unit[1:] for unit in units if unit and unit[0] & 31 == 7), b"")
    bits = (byte >> shift & 1 for byte in body.replace(b"\0\0\3", b"\0\0")[3:] for shift in range(7, -1, -1))

    def golomb() -> int:
        zeros, value = 0, 1
        while not next(bits):
            zeros += 1
        for _ in range(zeros):
            value = 2 * value + next(bits)
        return value - 1

    try:
        golomb()  # the set's id
        if body[0] not in _PLAIN_PROFILES:
            if golomb() == 3:  # 4:4:4 has one more flag
                next(bits)
            golomb(), golomb(), next(bits)  # bit depths, and lossless coding
            if next(bits):  # scaling matrices
                return None
        golomb()  # the width of frame numbers
        if (order := golomb()) == 1:
            return None
        if order == 0:
            golomb()
        return golomb()
    except StopIteration:
        return None
