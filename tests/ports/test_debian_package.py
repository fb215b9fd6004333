"""Installs the Debian package with apt, into a new system that has nothing else."""

from pathlib import Path

import numpy as np
import pytest

from tests.edge.machines import Case
from tests.support.build_folder import BuildFolder, output_of

pytestmark = pytest.mark.ports


def test_apt_installs_all_that_the_package_needs(strop, shared, tmp_path):
    output_of("cpack", "-G", "DEB", "-B", tmp_path, cwd=BuildFolder(strop).path)
    (package,) = tmp_path.glob("strop_*.deb")
    case = Case(shared / "cases/mobilenet_v1_025_f32_tflite")
    sources = [Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.*")]
    hooks = [
        f"copy-in {package} {case.model} {case.inputs[0]} /tmp",
        f'chroot "$1" apt-get install -y --no-install-recommends /tmp/{package.name}',
        'chroot "$1" strop run /tmp/model.tflite /tmp/input_0.npy --output-dir /tmp',
        f"copy-out /tmp/output_0.npy {tmp_path}",
        'chroot "$1" apt-get purge -y strop',
        'test -z "$(find "$1/usr" -name strop -o -name "libstrop*")"',
    ]
    options = [f"--customize-hook={hook}" for hook in hooks]
    mirrors = [file for file in sources if file.exists()]
    system = ["--variant=apt", "--mode=unshare", "--format=null", "bookworm", "/dev/null"]
    output_of("mmdebstrap", *options, *system, *mirrors)
    case.check([np.load(tmp_path / "output_0.npy")])
