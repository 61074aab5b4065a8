"""`embed.py NAME INPUT OUTPUT` writes a C header that holds a file's bytes as the array NAME."""

import sys
from pathlib import Path

name, source, header = sys.argv[1:]
numbers = ",\n".join(map(str, Path(source).read_bytes()))
Path(header).write_text(f"static const unsigned char {name}[] = {{\n{numbers}\n}};\n")
