"""Image files give the pixels of transformers' load_image, and damaged ones are refused."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest

from echo import echo_model, noise
from support import QRT, run_rows

Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")
PngImagePlugin = pytest.importorskip("PIL.PngImagePlugin")

WIDTH, HEIGHT = 77, 45
PHOTOGRAPH = noise(WIDTH // 3, HEIGHT // 3).resize((WIDTH, HEIGHT))
ORIENTATION = 274


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        mode: echo_model(folder / mode, ["h", "w", len(mode)], count=WIDTH * HEIGHT * len(mode))
        for mode in ("RGB", "L")
    }


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def pixels_of(model, content, folder):
    (folder / "image.jpg").write_bytes(content)  # the name says nothing of the format
    return run_rows(model, folder)[0]["embedding"]


def assert_as_pillow(models, content, folder):
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    for mode, model in models.items():
        assert np.array_equal(pixels_of(model, content, folder), np.ravel(upright.convert(mode)))


def refusal(models, content, folder):
    (folder / "image").write_bytes(content)
    command = [QRT, "run", models["RGB"], "-d", "CPU", "--image", folder / "image"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 1
    assert finished.stderr.count("\n") == 1  # the decoders print nothing themselves
    return finished.stderr


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(data, depth=8, colour=2, interlaced=0, before=b"", after=b""):
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, colour, 0, 0, interlaced)
    chunks = [chunk(b"IHDR", header), before, chunk(b"IDAT", data), after, chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def random_rows(bits, interlaced=0):
    """The unfiltered rows of a PNG with `bits` in a pixel."""
    adam7 = [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
    rng = np.random.default_rng(bits)
    return b"".join(
        b"\0" + rng.bytes((len(range(left, WIDTH, across)) * bits + 7) // 8)
        for left, top, across, down in (adam7 if interlaced else [(0, 0, 1, 1)])
        for _ in range(top, HEIGHT, down)
    )


def exif(orientation, order="<"):
    tags = Image.Exif()
    tags.endian = order
    tags.update({271: "A maker", ORIENTATION: orientation})
    return tags.tobytes()


JPEG = encoded(PHOTOGRAPH, "JPEG")
PROGRESSIVE = encoded(PHOTOGRAPH, "JPEG", progressive=True)
CMYK = encoded(Image.frombytes("CMYK", (WIDTH, HEIGHT), noise(WIDTH, HEIGHT, 4).tobytes()), "JPEG")
ROWS = random_rows(24)
PNG = png(zlib.compress(ROWS))
WEBP = encoded(PHOTOGRAPH, "WEBP")
FRAMES = {"save_all": True, "append_images": [noise(WIDTH, HEIGHT)]}


def replaced(content, at, new):
    return content[:at] + new + content[at + len(new) :]


def inset():
    """With a transparent margin, which an animation leaves out of its first frame."""
    canvas = Image.new("RGBA", (WIDTH, HEIGHT))
    canvas.paste(noise(21, 15), (WIDTH - 21, 30))
    return canvas


SOUND = {
    "jpeg": JPEG,
    "jpeg 4:4:4": encoded(PHOTOGRAPH, "JPEG", subsampling=0),
    "jpeg 4:2:2": encoded(PHOTOGRAPH, "JPEG", subsampling=1),
    "jpeg progressive": PROGRESSIVE,
    "jpeg grey": encoded(PHOTOGRAPH.convert("L"), "JPEG"),
    "jpeg rgb": encoded(PHOTOGRAPH, "JPEG", keep_rgb=True),
    "jpeg cmyk": CMYK,
    "jpeg ycck": replaced(CMYK, CMYK.index(b"Adobe") + 11, b"\2"),
    "jpeg restarts": encoded(PHOTOGRAPH, "JPEG", restart_marker_rows=1),
    "jpeg mpo": encoded(PHOTOGRAPH, "MPO", **FRAMES),
    "jpeg with a trailer": JPEG + b"\xff\xc4 a video",
    "jpeg with stray bytes": JPEG.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "jpeg with padding and no end": JPEG[:-2] + bytes(64),
    "jpeg of another version": replaced(JPEG, JPEG.index(b"JFIF") + 5, b"\2"),
    "jpeg with odd scan parameters": replaced(JPEG, JPEG.index(b"\xff\xda") + 12, b"\0"),
    "jpeg with short exif": encoded(PHOTOGRAPH, "JPEG", exif=exif(6)[:20]),
    "png with gamma": png(zlib.compress(ROWS), before=chunk(b"gAMA", struct.pack(">I", 100000))),
    "png with a bad profile": png(zlib.compress(ROWS), before=chunk(b"iCCP", b"a\0\0bad")),
    "png with a transparent colour": png(zlib.compress(ROWS), before=chunk(b"tRNS", bytes(6))),
    "png with a spare row": png(zlib.compress(ROWS + bytes(3 * WIDTH + 1))),
    "png with spare bytes": png(zlib.compress(ROWS) + bytes(4)),
    "png with an understated window": png(
        b"\x08\x1d" + zlib.compress(ROWS[: 3 * (3 * WIDTH + 1)] * (HEIGHT // 3))[2:]
    ),
    "png with a trailer": PNG + b"more",
    "png animated": encoded(PHOTOGRAPH, "PNG", **FRAMES),
    "webp": WEBP,
    "webp lossless": encoded(PHOTOGRAPH, "WEBP", lossless=True),
    "webp alpha": encoded(noise(WIDTH, HEIGHT, 4), "WEBP"),
    "webp lossless alpha": encoded(noise(WIDTH, HEIGHT, 4), "WEBP", lossless=True, exact=True),
    "webp animated": encoded(PHOTOGRAPH, "WEBP", **FRAMES),
    "webp animated inset": encoded(inset(), "WEBP", lossless=True, **FRAMES),
}


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", SOUND)
def test_a_file_has_pillows_pixels(models, tmp_path, name):
    assert_as_pillow(models, SOUND[name], tmp_path)


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize("interlaced", [0, 1])
@pytest.mark.parametrize(
    ("colour", "depth"),
    [(c, d) for c in (0, 3) for d in (1, 2, 4, 8)] + [(c, d) for c in (2, 4, 6) for d in (8, 16)],
)
def test_every_kind_of_png_has_pillows_pixels(models, tmp_path, colour, depth, interlaced):
    rows = random_rows(depth * {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour], interlaced)
    palette = b""
    if colour == 3:
        palette = chunk(b"PLTE", noise(1 << depth, 1).tobytes()) + chunk(b"tRNS", b"\0\x80")
    content = png(zlib.compress(rows), depth, colour, interlaced, palette)
    assert_as_pillow(models, content, tmp_path)


def test_grey_of_16_bits_is_scaled_where_pillow_clips_it(models, tmp_path):
    content = png(zlib.compress(random_rows(16)), 16, 0)
    expected = np.ravel(Image.open(io.BytesIO(content))) >> 8
    assert np.array_equal(pixels_of(models["L"], content, tmp_path), expected)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_an_exif_rotation_is_applied(models, tmp_path, kind, orientation):
    picture = PHOTOGRAPH.convert("L") if kind == "PNG" else PHOTOGRAPH
    content = encoded(picture, kind, exif=exif(orientation, "<>"[orientation % 2]))
    assert_as_pillow(models, content, tmp_path)


def test_a_rotation_is_found_after_a_million_empty_segments(models, tmp_path):
    content = encoded(PHOTOGRAPH, "JPEG", exif=exif(6))
    padded = content[:2] + b"\xff\xe1\0\2" * 1_000_000 + content[2:]
    expected = np.ravel(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    assert np.array_equal(pixels_of(models["RGB"], padded, tmp_path), expected)


def text_chunks(key, text):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt(key, text, zip=True)
    return chunks


XMP = '<rdf:Description tiff:Orientation="6"/>'
PROFILE = f"\nexif\n{len(exif(8))}\n{exif(8).hex(chr(10), -36)}\n"
ELSEWHERE = {
    "jpeg xmp": encoded(PHOTOGRAPH, "JPEG", xmp=XMP.encode()),
    "exif over xmp": encoded(PHOTOGRAPH, "JPEG", xmp=XMP.encode(), exif=exif(3)),
    "webp xmp": encoded(PHOTOGRAPH, "WEBP", xmp=b"<tiff:Orientation>5</tiff:Orientation>"),
    "png xmp": encoded(PHOTOGRAPH, "PNG", pnginfo=text_chunks("XML:com.adobe.xmp", XMP)),
    "png text": encoded(PHOTOGRAPH, "PNG", pnginfo=text_chunks("Raw profile type exif", PROFILE)),
    "png after its pixels": png(zlib.compress(ROWS), after=chunk(b"eXIf", exif(6)[6:])),
}


@pytest.mark.parametrize("name", ELSEWHERE)
def test_a_rotation_is_found_wherever_pillow_looks(models, tmp_path, name):
    assert Image.open(io.BytesIO(ELSEWHERE[name])).getexif()[ORIENTATION] > 1
    assert_as_pillow(models, ELSEWHERE[name], tmp_path)


STORED = zlib.compress(ROWS, 0)
DAMAGED = {
    "png changed pixel": replaced(png(STORED), 100, bytes([png(STORED)[100] ^ 1])),
    "png header crc": replaced(PNG, 29, bytes(4)),
    "png data crc": replaced(PNG, len(PNG) - 16, bytes(4)),
    "png text crc": png(STORED, before=chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)),
    "png gamma crc": png(STORED, before=chunk(b"gAMA", b"\0\1\0\0")[:-4] + bytes(4)),
    "png adler": png(STORED[:-4] + bytes(4)),
    "png late adler": png(STORED[:-4], after=chunk(b"IDAT", bytes(4))),
    "png few rows": png(zlib.compress(ROWS[:-300])),
    "png short stream": png(STORED[:-300]),
    "png bad filter": png(zlib.compress(b"\7" + ROWS[1:])),
    "png no palette": png(zlib.compress(random_rows(8)), 8, 3),
    "png cut": PNG[: len(PNG) // 2],
    "png no end": PNG[:-12],
    "jpeg cut": JPEG[:-200],
    "jpeg cut and ended": JPEG[:-200] + b"\xff\xd9",
    "jpeg cut in its header": JPEG[:100],
    "jpeg cut in its metadata": JPEG[:2] + b"\xff\xe1\xff\xffExif\0\0II",
    "jpeg cut between scans": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")],
    "jpeg lost restart": SOUND["jpeg restarts"].replace(b"\xff\xd0", b"\xff\xd3"),
    "webp cut": WEBP[:-50],
    "webp bad frame": replaced(WEBP, 20, b"\xf0\xff\xff"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_refused(models, tmp_path, name):
    assert "image: a damaged" in refusal(models, DAMAGED[name], tmp_path)


def test_a_jpeg_past_a_limit_is_refused(models, tmp_path):
    huge = replaced(JPEG, JPEG.index(b"\xff\xc0") + 5, struct.pack(">HH", 20000, 20000))
    assert "over the limit of 268435456 pixels" in refusal(models, huge, tmp_path)
    start = PROGRESSIVE.index(b"\xff\xda")
    end = PROGRESSIVE.index(b"\xff\xc4", start)
    scans = PROGRESSIVE[:start] + PROGRESSIVE[start:end] * 501 + PROGRESSIVE[end:]
    assert "limit of 500 scans" in refusal(models, scans, tmp_path)


@pytest.mark.parametrize("kind", ["GIF", "BMP", "TIFF", "AVIF", "HEIC"])
def test_another_format_is_named(models, tmp_path, kind):
    heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"
    content = heic if kind == "HEIC" else encoded(PHOTOGRAPH, kind)
    assert f"does not read {kind} images" in refusal(models, content, tmp_path)


def test_a_folder_has_images_under_all_their_names(models, tmp_path):
    files = {"a.jfif": JPEG, "b.JPE": JPEG, "c.webp": WEBP, "d.mpo": SOUND["jpeg mpo"]}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    rows = run_rows(models["L"], tmp_path)
    assert [row["file"] for row in rows] == [str(tmp_path / name) for name in files]
