"""Rewrites a build's compile commands for clang-tidy, and prints the sources that they compile.

Clang cannot read GCC's precompiled headers, so it gets its own, which halve its time.
Usage: tidy_database.py BUILD_FOLDER OUTPUT_FOLDER
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

GCC_ONLY = re.compile(r" -fpch-preprocess| -fopenmp| -M[QF] \S+| -MD| -o \S+| -c \S+$")
PRECOMPILED = re.compile(r" -include (\S+)")
CLANG = ["-Wno-unknown-warning-option", "-fno-caret-diagnostics"]


def main(build: Path, output: Path) -> None:
    output.mkdir(exist_ok=True)
    headers: dict[str, Path] = {}
    rewritten = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if source.suffix != ".cpp" or source.is_relative_to(build):
            continue
        command = GCC_ONLY.sub("", entry["command"])
        words = shlex.split(PRECOMPILED.sub("", command))
        flags = [word for word in words if not word.endswith(("ccache", "++"))] + CLANG
        for name in PRECOMPILED.findall(command):
            if name not in headers:
                headers[name] = output / f"{name}.pch"
                (header,) = build.parent.glob(f"[!b]*/pch/{name}")
                making = [
                    "-fpch-instantiate-templates",
                    "-xc++-header",
                    header,
                    "-o",
                    headers[name],
                ]
                subprocess.run(["clang++-22", *flags, *making], cwd=build, check=True)
            flags += ["-include-pch", str(headers[name])]
        rewritten.append(
            {
                "directory": str(build),
                "file": str(source),
                "arguments": ["clang++-22", *flags, "-c", str(source)],
            }
        )
    (output / "compile_commands.json").write_text(json.dumps(rewritten))
    print("\n".join(sorted({str(entry["file"]) for entry in rewritten})))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
