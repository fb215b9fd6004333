"""Builds the wheel for `./dev wheel`, with the libraries that it needs and their licence notices.

Without --platform it runs on Debian, whose packages say where each library comes from and under
which licence.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Their code is in Strop's own binaries, where auditwheel cannot see it.
COMPILED_IN = (
    "libabsl-dev",
    "libcli11-dev",
    "libeigen3-dev",
    "libflatbuffers-dev",
    "libhwy-dev",
    "libprotozero-dev",
    "libstb-dev",
    "libxxhash-dev",
    "nlohmann-json3-dev",
)
# A Debian notice refers to a common licence in place of quoting it.
COMMON_LICENCES = Path("/usr/share/common-licenses")
INDEX_HEADING = f"""\
The notices of the libraries in this wheel. The licences that they name under
{COMMON_LICENCES} are in this folder too.
Each other library is listed with its notice and the Debian source package that it is built from.

"""


def run_tool(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True)


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def query(*words: str) -> str:
    return subprocess.check_output(["dpkg-query", *words], text=True)


def package_of(library: Path) -> str:
    name = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)  # auditwheel has added a hash.
    return query("--search", f"*/lib/*-linux-gnu*/{name}").partition(":")[0]


def add_debian_notices(libraries: Path, folder: Path) -> None:
    parts = [(library.name, package_of(library)) for library in sorted(libraries.iterdir())]
    parts += [("compiled in", package) for package in COMPILED_IN]
    index = INDEX_HEADING
    for part, package in parts:
        notice = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{package}.txt").write_bytes(notice)
        for licence in COMMON_LICENCES.iterdir():
            if re.search(re.escape(bytes(licence)) + rb"(?![-\w]|\.\d)", notice):
                shutil.copy(licence, folder)
        source = query("--show", "--showformat", "${source:Package} ${source:Version}\n", package)
        index += f"{part}: {package}.txt, {source.splitlines()[0]}\n"
    (folder / "README.txt").write_text(index)


def rename_musl(wheel: Path, folder: Path, processor: str) -> None:
    """musl's loader answers to either name, but auditwheel knows it only by Alpine's."""
    run_tool("wheel", "unpack", "--dest", folder, wheel)
    names = ["libc.so", f"libc.musl-{processor}.so.1"]
    for file in folder.rglob("*"):
        if file.is_file() and file.read_bytes().startswith(b"\x7fELF"):
            # Or else it would lay the file out for pages of 4 KB.
            pages = ["--page-size", "65536"]
            subprocess.run(["patchelf", *pages, "--replace-needed", *names, file], check=True)
    run_tool("wheel", "pack", "--dest-dir", wheel.parent, only(folder, "*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    parser.add_argument("--platform", help="the tag that the wheel must deserve")
    parser.add_argument("--notices", type=Path, help="a folder of more notices")
    parser.add_argument("settings", nargs="*", help="for scikit-build-core, as NAME=VALUE")
    args = parser.parse_intermixed_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    settings = [f"--config-setting={setting}" for setting in args.settings]
    with tempfile.TemporaryDirectory() as scratch:
        bare, bundled, unpacked = (Path(scratch, step) for step in ("bare", "bundled", "unpacked"))
        run_tool("build", "--wheel", "--no-isolation", "--outdir", bare, *settings, ROOT)
        if args.platform and args.platform.startswith("musllinux"):
            processor = args.platform.split("_", 3)[3]
            rename_musl(only(bare, "*.whl"), Path(scratch, "renamed"), processor)
        # It also renames the libraries, so that they never meet another package's copies.
        run_tool("auditwheel", "repair", "-z", "0", "-w", bundled, only(bare, "*.whl"))
        wheel = only(bundled, "*.whl")
        if args.platform and args.platform not in wheel.name:
            sys.exit(f"{wheel.name} does not deserve the tag {args.platform}")
        run_tool("wheel", "unpack", "--dest", unpacked, wheel)
        dist_info = only(unpacked, "*/*.dist-info")
        notices = dist_info / "licenses/third-party"
        notices.mkdir(exist_ok=True)
        if args.notices:
            shutil.copytree(args.notices, notices, dirs_exist_ok=True)
        if not args.platform:
            add_debian_notices(dist_info.with_name("strop.libs"), notices)
        run_tool("wheel", "pack", "--dest-dir", args.folder, dist_info.parent)


if __name__ == "__main__":
    main()
