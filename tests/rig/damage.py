"""What a failing disk does to a file."""

PAGE_BYTES = 4096


def flip_bit_in(path, text, bit=0x01):
    """In the first byte of every copy of the text, since SQLite leaves old ones in its free space."""
    content = path.read_bytes()
    assert text in content
    path.write_bytes(content.replace(text, bytes([text[0] ^ bit]) + text[1:]))


def zero_page_with(path, text):
    start = path.read_bytes().rindex(text) // PAGE_BYTES * PAGE_BYTES
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(PAGE_BYTES))
