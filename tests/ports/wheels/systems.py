"""A Linux system with Python for each wheel, unpacked into .cache and emulated if it must be."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pip
import ziglang

from tests.support.build_folder import output_of
from tests.support.program import TIMEOUT_SECONDS

ROOT = Path(__file__).resolve().parents[3]
ZIG = Path(ziglang.__path__[0], "zig")
PIP = Path(pip.__path__[0], "__pip-runner__.py")

# In namespaces of their own, programs start the emulator by themselves, as `strop exec` needs. The
# machine's own rules stay as they are. It takes Linux 6.7.
EMULATING = """
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
  printf %s "$0" >/proc/sys/fs/binfmt_misc/register && exec "$@"
"""


@dataclass(frozen=True)
class Target:
    name: str
    tag: str
    # Zig's name for it, and Debian's for its processor.
    triple: str
    architecture: str
    # qemu's name for the least CPU, and ELF's number for the processor.
    cpu: str = ""
    machine: int = 0

    @property
    def processor(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def is_musl(self) -> bool:
        return self.triple.endswith("musl")

    def product(self, pattern: str) -> Path:
        folder = Path(os.environ.get("STROP_WHEELS", ROOT / "build/dist"))
        found = list(folder.glob(pattern))
        assert len(found) == 1, f"{folder} needs one {pattern}: ./dev wheel --target {self.name}"
        return found[0]

    @property
    def wheel(self) -> Path:
        return self.product(f"strop-*{self.tag}*.whl")

    @property
    def archive(self) -> Path:
        return self.product(f"strop-*[0-9]-{self.name}.tar.gz")

    def compile(self, program: Path, *words: object) -> Path:
        compiler = [ROOT / "toolchains/zig/cc", f"--target={self.triple}", "-dynamic"]
        output_of(*compiler, "-o", program, *words, STROP_ZIG=ZIG)
        return program


A53, A7 = ("cortex-a53", 183), ("cortex-a7", 40)
TARGETS = {
    target.name: target
    for target in (
        Target("x86-64", "manylinux_2_17_x86_64", "x86_64-linux-gnu.2.17", "amd64"),
        Target("aarch64", "manylinux_2_17_aarch64", "aarch64-linux-gnu.2.17", "arm64", *A53),
        Target("armhf", "manylinux_2_17_armv7l", "arm-linux-gnueabihf.2.17", "armhf", *A7),
        Target("x86-64-musl", "musllinux_1_2_x86_64", "x86_64-linux-musl", "amd64"),
        Target("aarch64-musl", "musllinux_1_2_aarch64", "aarch64-linux-musl", "arm64", *A53),
    )
}


@dataclass(frozen=True)
class System:
    target: Target
    # It has NumPy.
    python: Path
    variables: dict[str, str] = field(default_factory=dict)
    # musl's, where it is emulated.
    loader: Path | None = None

    def call(self, *words: object, **variables: object) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in words]
        if self.loader and "QEMU_PAGESIZE" in variables:
            # musl's heap takes the rest of a program's last page, which qemu leaves unmapped.
            command.insert(0, str(self.loader))
        if self.target.cpu:
            # The type and the processor, in an ELF header.
            magic = rf"\x02\x00\x{self.target.machine:02x}\x00:\xfe\xff\xff\xff"
            rule = f":strop:M:16:{magic}:/usr/bin/qemu-{self.target.processor}:"
            command = ["unshare", "-Urm", "sh", "-c", EMULATING, rule, *command]
        inherited = {name: os.environ[name] for name in ("HOME", "PATH", "STROP_TUNING_CACHE")}
        return subprocess.run(
            command,
            env=inherited | self.variables | {name: str(text) for name, text in variables.items()},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def output_of(self, *words: object, **variables: object) -> str:
        done = self.call(*words, **variables)
        assert done.returncode == 0, f"{words} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def install(self, folder: Path) -> Path:
        """Makes an environment, where the system's pip accepts the wheel. Returns its programs."""
        self.output_of(self.python, "-m", "venv", "--without-pip", "--system-site-packages", folder)
        options = ["--no-index", "--no-compile", "--disable-pip-version-check"]
        self.output_of(folder / "bin/python", PIP, "install", *options, self.target.wheel)
        return folder / "bin"


def unpack(target: Target, suite: str, *packages: str) -> Path:
    root = ROOT / f".cache/wheel-systems/{target.name}-{suite}"
    output_of(ROOT / "toolchains/fetch.sh", "system", target.architecture, suite, *packages, root)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    return root


def emulation(target: Target, root: Path) -> dict[str, str]:
    return {"QEMU_LD_PREFIX": str(root), "QEMU_CPU": target.cpu}


def debian_system(target: Target, suite: str) -> System:
    root = unpack(target, suite, "python3-numpy", "python3-venv")
    # Installing would have linked these into a folder that is searched.
    folders = [*root.glob("usr/lib/*/blas"), *root.glob("usr/lib/*/lapack")]
    variables = emulation(target, root) | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}
    return System(target, (root / "usr/bin/python3").resolve(), variables)


def musl_system(target: Target) -> System:
    root = unpack(target, "bookworm", "musl")
    subprocess.run(
        [ROOT / "toolchains/musl_python.sh", target.processor, root],
        env=os.environ | {"STROP_ZIG": str(ZIG)},
        check=True,
    )
    python = root / "usr/bin/python3.11"
    loader = root / f"lib/ld-musl-{target.processor}.so.1" if target.cpu else None
    if loader:
        # pip starts it to learn musl's version, and qemu does not look for programs in root.
        output_of(Path(sys.executable).with_name("patchelf"), "--set-interpreter", loader, python)
    packages = root / "usr/lib/python3.11/site-packages"
    if not (packages / "numpy").exists():
        # Recent ones crash on Debian 12's musl, which is older than 1.2.4.
        foreign = [f"--platform=musllinux_1_1_{target.processor}", "--only-binary=:all:"]
        output_of(sys.executable, PIP, "install", *foreign, "--target", packages, "numpy==1.26.4")
    # This release of Python, when it is built on glibc, looks for glibc's suffix.
    for module in list(packages.rglob("*-linux-musl.so")):
        module.rename(module.with_suffix("").with_suffix(".so"))
    return System(target, python, emulation(target, root), loader)


def system_for(target: Target, suite: str = "bookworm") -> System:
    if target.is_musl:
        return musl_system(target)
    return debian_system(target, suite)
