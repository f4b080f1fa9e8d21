"""Makes the installed package need nothing of the system but the C library.

usage: bundle.py PATCHELF PACKAGE_FOLDER [FILE_OF_A_LIBRARY_THAT_IS_COMPILED_IN...]

Each shared library that qrt links is copied into lib/, and its licence into licenses/. The copies
get names of their own: under its usual name, ours would be given to the rest of the process too,
such as libcrypto to Python's ssl.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

C_LIBRARY = re.compile(r"(ld-.*|lib(c|m|mvec|dl|rt|pthread|gcc_s|c\.musl.*))\.so")
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")


def output_of(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment)


def linked_libraries(binary: Path) -> dict[str, Path]:
    """By the name that they are linked under, and with those that they link in turn."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", output_of("ldd", binary), re.MULTILINE)
    return {name: Path(path) for name, path in found if not C_LIBRARY.match(name)}


def private_name(name: str, library: Path) -> str:
    digest = hashlib.sha256(library.read_bytes()).hexdigest()[:8]
    return name.replace(".so", f"-{digest}.so", 1)


def relink(patchelf: str, binary: Path, names: dict[str, str], folder: Path) -> None:
    for needed in output_of(patchelf, "--print-needed", binary).split():
        if needed in names:
            output_of(patchelf, "--replace-needed", needed, names[needed], binary)
        elif not C_LIBRARY.match(needed):
            sys.exit(f"{binary.name} needs {needed}, which was not found. Set LD_LIBRARY_PATH.")
    output_of(patchelf, "--set-rpath", f"$ORIGIN/{os.path.relpath(folder, binary.parent)}", binary)


def query(*command: str | Path) -> str:
    """The package manager's answer, or nothing if it has none or is not this system's."""
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def licence_files(file: Path) -> tuple[str, list[Path]]:
    """The system's package that `file` is from, with its version, and that package's notices."""
    real = file.resolve()
    # Debian lists a file under /lib or /usr/lib, though one folder is a link to the other.
    owner = query("dpkg-query", "--search", "*" + str(real).removeprefix("/usr")).partition(": ")[0]
    if owner:
        notice = Path("/usr/share/doc", owner.partition(":")[0], "copyright")
        cited = COMMON_LICENCE.findall(notice.read_text("utf-8")) if notice.exists() else []
        files = [notice, *map(Path, cited)]
        name = query("dpkg-query", "--show", "--showformat=${Package}_${Version}", owner)
    else:
        files = [*map(Path, query("rpm", "--query", "--file", "--licensefiles", real).splitlines())]
        name = query("rpm", "--query", "--file", real).strip()
    return name.replace(":", "_"), [file for file in files if file.is_file()]


def copy_licences(file: Path, folder: Path) -> None:
    package, notices = licence_files(file)
    if not notices:
        print(f"warning: no licence found for {file}; add it before you share the wheel")
    for notice in notices:
        (folder / package).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(notice, folder / package / notice.name)


def main(patchelf: str, package: Path, compiled_in: list[Path]) -> None:
    folder = package / "lib"
    # A wheel holds no links, so libqrt goes the way of the others.
    link = next(file for file in folder.glob("libqrt.so.*") if file.is_symlink())
    libqrt = link.resolve()
    link.unlink()
    programs = [package / "bin" / "qrt", *package.rglob("*.so")]
    others: dict[str, Path] = {}
    for binary in [libqrt, *programs]:
        others |= linked_libraries(binary)
    libraries = {**others, link.name: libqrt}
    names = {name: private_name(name, library) for name, library in libraries.items()}
    for name, library in libraries.items():
        copy = folder / names[name]
        shutil.copyfile(library, copy)
        output_of(patchelf, "--set-soname", copy.name, copy)
        relink(patchelf, copy, names, folder)
    libqrt.unlink()
    for binary in programs:
        relink(patchelf, binary, names, folder)
    others.pop(link.name, None)
    for file in [*others.values(), *compiled_in]:
        copy_licences(file, package / "licenses")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(file) for file in sys.argv[3:]])
