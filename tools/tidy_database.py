"""Rewrites a build's compile commands for clang-tidy, and prints the sources that they compile.

Clang cannot read GCC's precompiled headers, so it gets its own.
Usage: tidy_database.py BUILD_FOLDER OUTPUT_FOLDER
"""

import functools
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

GCC_ONLY = re.compile(r" -fpch-preprocess| -fopenmp| -M[QF] \S+| -MD| -o \S+| -c \S+$")
PRECOMPILED = re.compile(r" -include (\S+)")
BUILD, OUTPUT = (Path(folder).resolve() for folder in sys.argv[1:])


def clang_flags(command: str) -> list[str]:
    words = shlex.split(PRECOMPILED.sub("", GCC_ONLY.sub("", command)))
    flags = [word for word in words if not word.endswith(("ccache", "++"))]
    return [*flags, "-Wno-unknown-warning-option", "-fno-caret-diagnostics"]


@functools.cache
def precompile(name: str, *flags: str) -> str:
    (header,) = BUILD.parent.glob(f"[!b]*/pch/{name}")
    result = f"{OUTPUT / name}.pch"
    making = ["-fpch-instantiate-templates", "-xc++-header", str(header), "-o", result]
    subprocess.run(["clang++-22", *flags, *making], cwd=BUILD, check=True)
    return result


def sources_in(file: Path) -> list[Path]:
    """The file, or those that it joins in a unity build."""
    if "-unity" in file.name:
        return [BUILD / name for name in re.findall("#include<(.*)>", file.read_text())]
    return [file] if file.suffix == ".cpp" else []


def main() -> None:
    OUTPUT.mkdir(exist_ok=True)
    rewritten = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        for source in sources_in(BUILD / entry["file"]):
            flags = clang_flags(entry["command"])
            for name in PRECOMPILED.findall(entry["command"]):
                flags += ["-include-pch", precompile(name, *flags)]
            file = str(source.resolve())
            arguments = ["clang++-22", *flags, "-c", file]
            rewritten[file] = {"directory": str(BUILD), "file": file, "arguments": arguments}
    (OUTPUT / "compile_commands.json").write_text(json.dumps(list(rewritten.values())))
    print(*rewritten, sep="\n")


if __name__ == "__main__":
    main()
