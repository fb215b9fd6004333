"""Arrays, pictures and sound, as people save them."""

import struct
import wave
import zlib

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageOps

from tests.cli.helpers import assert_refused, mirror

ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
UNSCALED = ("--mean", 0, "--std", 1)
EXIF_ORIENTATION = 0x0112


def saved_array(folder, array):
    np.save(folder / "x.npy", array)
    return folder / "x.npy"


def saved_sound(folder, frames, rate=16000, width=2):
    """`frames` holds integers of `width` bytes, with one column per channel."""
    frames = np.asarray(frames, "<i4").reshape(len(frames), -1)
    with wave.open(str(folder / "x.wav"), "wb") as file:
        file.setparams((frames.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(frames.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
    return folder / "x.wav"


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_version(strop, tmp_path, version):
    path = tmp_path / "é no extension"
    with path.open("wb") as file:
        np.lib.format.write_array(file, ARRAY, version)
    np.testing.assert_array_equal(strop.run_model(mirror(tmp_path, [2, 3, 4]), [path])[0], ARRAY)


@pytest.mark.parametrize(
    ("array", "note"),
    [
        (np.asfortranarray(ARRAY), "Fortran order"),
        (ARRAY.astype(">f4"), "big-endian"),
        (ARRAY.astype(np.float16), "float16 to float32"),
        (np.asfortranarray(ARRAY.astype(">f8")), "float64 to float32"),
    ],
)
def test_arrays_are_converted_with_a_note(strop, tmp_path, array, note):
    model = mirror(tmp_path, [2, 3, 4])
    done = strop("run", model, saved_array(tmp_path, array), "--output-dir", tmp_path / "a/b")
    assert note in done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "a/b/output_0.npy"), ARRAY, strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "i4", "u8", "i8", "f2", "f8"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_outputs_keep_type_and_shape(strop, tmp_path, dtype, shape):
    array = np.ones(shape, dtype)
    model = mirror(tmp_path, shape, helper.np_dtype_to_tensor_dtype(array.dtype))
    np.testing.assert_array_equal(strop.run_model(model, [array])[0], array, strict=True)


def test_bfloat16_travels_as_float32(strop, tmp_path):
    [y] = strop.run_model(mirror(tmp_path, [2, 3, 4], TensorProto.BFLOAT16), [ARRAY])
    np.testing.assert_array_equal(y, ARRAY, strict=True)


def test_integers_change_width_if_they_fit(strop, tmp_path):
    [y] = strop.run_model(mirror(tmp_path, [2], TensorProto.INT32), [np.int64([-5, 2**31 - 1])])
    np.testing.assert_array_equal(y, np.int32([-5, 2**31 - 1]), strict=True)


@pytest.mark.parametrize(
    ("array", "element", "cause"),
    [
        (np.uint8([1]), TensorProto.FLOAT, "uint8"),
        (np.float32([1]), TensorProto.INT64, "float32"),
        (np.uint8([1]), TensorProto.INT8, "uint8"),
        (np.int64([2**31]), TensorProto.INT32, "int32 cannot hold"),
        (np.int64([-1]), TensorProto.UINT64, "uint64 cannot hold"),
        (np.float64([1e300]), TensorProto.FLOAT, "float32 cannot hold"),
        (np.float32([0.1]), TensorProto.FLOAT16, "float16 cannot hold"),
        (np.complex64([1]), TensorProto.FLOAT, "<c8"),
        (np.array(["a"]), TensorProto.FLOAT, "<U1"),
        (np.zeros(1, [("shape", "f4")]), TensorProto.FLOAT, "records"),
    ],
)
def test_a_wrong_type_is_refused(strop, tmp_path, array, element, cause):
    path = saved_array(tmp_path, array)
    assert_refused(strop, ["run", mirror(tmp_path, [1], element), path], path, cause)


def test_a_huge_claimed_array_is_refused(strop, tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**36,)}
        np.lib.format.write_array_header_1_0(file, header)
    assert_refused(strop, ["run", mirror(tmp_path, ["n"]), tmp_path / "x.npy"], "truncated")


@pytest.mark.parametrize("file_format", ["PNG", "BMP"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "1"])
def test_lossless_pictures_arrive_exactly(strop, tmp_path, file_format, mode):
    picture = Image.fromarray(PIXELS).convert(mode)
    picture.save(tmp_path / "x.jpg", file_format)
    [y] = strop.run_model(mirror(tmp_path, [1, 6, 8, 3]), [tmp_path / "x.jpg"], *UNSCALED)
    np.testing.assert_array_equal(y[0], picture.convert("RGB"))


@pytest.mark.parametrize("mode", ["LA", "RGBA", "P"])
def test_transparency_is_ignored(strop, tmp_path, mode):
    picture = Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]])).convert(mode)
    picture.save(tmp_path / "x.png")
    [y] = strop.run_model(mirror(tmp_path, [6, 8, 3]), [tmp_path / "x.png"], *UNSCALED)
    np.testing.assert_array_equal(y, np.asarray(picture.convert("RGBA"))[..., :3])


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_kinds_of_jpeg(strop, tmp_path, mode, progressive):
    path = tmp_path / "Été à Nîmes.JPG"
    Image.fromarray(PIXELS).convert(mode).save(path, progressive=progressive, subsampling=0)
    [y] = strop.run_model(mirror(tmp_path, [6, 8, 3]), [path], *UNSCALED)
    # JPEG decoders may round differently, in each channel and again when they convert colours.
    np.testing.assert_allclose(y, Image.open(path).convert("RGB"), atol=2)


def test_sixteen_bit_grey(strop, tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "x.png")
    [y] = strop.run_model(mirror(tmp_path, [1, 1, 6, 8]), [tmp_path / "x.png"], *UNSCALED)
    np.testing.assert_array_equal(y[0, 0], PIXELS[..., 0])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
def test_exif_orientation_is_applied(strop, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    Image.fromarray(PIXELS[..., 0]).save(tmp_path / name, exif=exif)
    [y] = strop.run_model(mirror(tmp_path, [1, "h", "w", 1]), [tmp_path / name], *UNSCALED)
    # JPEG decoders may round differently.
    upright = ImageOps.exif_transpose(Image.open(tmp_path / name))
    np.testing.assert_allclose(y[0, :, :, 0], upright, atol=1 if name == "x.jpg" else 0)


@pytest.mark.parametrize(("mark", "order"), [(b"II", "<"), (b"MM", ">")])
def test_exif_in_either_byte_order_and_cut_anywhere(strop, tmp_path, mark, order):
    other_entry, turned = (0x0100, 3, 1, 8, 0), (EXIF_ORIENTATION, 3, 1, 6, 0)
    exif = mark + struct.pack(f"{order}HIH" + "HHIHH" * 2, 42, 8, 2, *other_entry, *turned)
    model, path = mirror(tmp_path, [1, "h", "w", 1]), tmp_path / "x.jpg"
    for size in [*range(1, len(exif), 4), len(exif)]:
        Image.fromarray(PIXELS[..., 0]).save(path, exif=b"Exif\0\0" + exif[:size])
        [y] = strop.run_model(model, [path], *UNSCALED)
        # The last two bytes are padding.
        assert y.shape == ((1, 8, 6, 1) if size >= len(exif) - 2 else (1, 6, 8, 1)), size


def test_picture_flags(strop, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    flags = ["--fit", "crop", "--bgr", "--std", 4, "--mean", "-1,2,3"]
    [y] = strop.run_model(mirror(tmp_path, ["n", 3, 6, 6]), [], *flags, tmp_path / "x.png")
    np.testing.assert_array_equal(y[0].transpose(1, 2, 0), (PIXELS[:, 1:7, ::-1] - [-1, 2, 3]) / 4)
    [y] = strop.run_model(mirror(tmp_path, [8, 8, 3]), [tmp_path / "x.png"], "--fit", "letterbox")
    np.testing.assert_allclose(y, np.pad(PIXELS, [(1, 1), (0, 0), (0, 0)]) / 255, atol=1e-7)


def test_guessed_normalisation_is_noted(strop, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    done = strop("run", mirror(tmp_path, [1, 4, 4, 3]), tmp_path / "x.png")
    assert "8x6 PNG; stretched to 4x4" in done.stdout
    assert "0..1" in done.stderr


def test_a_huge_claimed_picture_is_refused(strop, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    content = bytearray((tmp_path / "x.png").read_bytes())
    content[16:24] = struct.pack(">II", 16000, 16000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "x.png").write_bytes(content)
    assert_refused(strop, ["run", mirror(tmp_path, [4, 4, 3]), tmp_path / "x.png"], "truncated")


def test_stereo_24_bit_sound_is_mixed(strop, tmp_path):
    path = saved_sound(tmp_path, [[2**22, 0], [-(2**23), -(2**22)]], width=3)
    model = mirror(tmp_path, ["batch", "samples"])
    np.testing.assert_array_equal(strop.run_model(model, [path])[0], [[0.25, -0.75]])
    assert "at 16000 Hz; 2 channels mixed to mono" in strop.succeeds("run", model, path)


@pytest.mark.parametrize(
    ("code", "samples"),
    [(1, np.uint8([192, 0])), (3, np.float32([0.5, -1])), (1, np.int32([2**30, -(2**31)]))],
)
def test_sound_of_other_widths_and_unknown_length(strop, tmp_path, code, samples):
    """A recorder that writes to a pipe cannot go back to fill in the lengths."""
    width, unknown = samples.itemsize, b"\xff" * 4
    form = struct.pack("<IHHIIHH", 16, code, 1, 8000, 8000 * width, width, 8 * width)
    content = b"RIFF" + unknown + b"WAVEfmt " + form + b"data" + unknown + samples.tobytes()
    (tmp_path / "x.WAV").write_bytes(content)
    [y] = strop.run_model(mirror(tmp_path, ["n"]), [tmp_path / "x.WAV"])
    np.testing.assert_array_equal(y, [0.5, -1])


@pytest.mark.parametrize(("samples", "step"), [([7, -32768], "cut"), ([7, -32768, 9, 0], "padded")])
def test_sound_takes_a_fixed_length(strop, tmp_path, samples, step):
    path = saved_sound(tmp_path, [7, -32768, 9])
    model = mirror(tmp_path, ["batch", len(samples)], TensorProto.INT16)
    np.testing.assert_array_equal(strop.run_model(model, [path])[0], [samples])
    assert step in strop.succeeds("run", model, path)


def test_resampling_keeps_the_pitch(strop, tmp_path):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 10) / rate)

    path = saved_sound(tmp_path, np.round(tone(44100) * 32768), rate=44100)
    [y] = strop.run_model(mirror(tmp_path, ["n"]), [path], "--sample-rate", 16000)
    assert y.shape == (1600,)
    np.testing.assert_allclose(y[200:-200], tone(16000)[200:-200], atol=1e-3)


def test_media_that_does_not_suit_the_input(strop, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    model = mirror(tmp_path, [49, 40])
    assert_refused(strop, ["run", model, tmp_path / "x.png"], "x.png", "picture", "49x40")
    assert_refused(strop, ["run", model, saved_sound(tmp_path, [1])], "x.wav", "sound", "49x40")


def test_an_rf64_file_is_read_only_if_it_is_whole(strop, tmp_path):
    model, path = mirror(tmp_path, ["n"]), saved_sound(tmp_path, range(100))
    plain, unknown = path.read_bytes(), b"\xff" * 4
    lengths = b"ds64" + struct.pack("<I3QI", 28, 272, 200, 100, 0)
    whole = b"RF64" + unknown + b"WAVE" + lengths + plain[12:40] + unknown + plain[44:]
    path.write_bytes(whole)
    assert (strop.run_model(model, [path])[0] * 32768).tolist() == list(range(100))
    path.write_bytes(whole[:-100])
    assert_refused(strop, ["run", model, path], path, "truncated")


@pytest.mark.parametrize("name", ["x.npy", "x.png", "x.jpg", "x.bmp", "x.wav"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_truncated_input_is_refused(strop, tmp_path, name, share):
    pixels = np.random.default_rng(1).integers(0, 256, (32, 32, 3), dtype=np.uint8)
    path = tmp_path / name
    if name == "x.npy":
        saved_array(tmp_path, ARRAY)
    elif name == "x.wav":
        saved_sound(tmp_path, range(100))
    else:
        Image.fromarray(pixels).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    model = mirror(tmp_path, ["n"] if name == "x.wav" else [4, 4, 3])
    assert_refused(strop, ["run", model, path], path, "truncated")
