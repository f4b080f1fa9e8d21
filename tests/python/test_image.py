"""qrt.ImageModel. The right answers are those of `qrt run --image` on the same picture as a PNG."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qrt
import small_models
import support

Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")

OPTIONS = {"resize": 20, "crop": 16, "mean": 120, "scale": 600, "task": "classification"}


def pixels(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


def printed(model, file, **changes):
    flags = [f"--{key}={value}" for key, value in {**OPTIONS, **changes}.items()]
    return support.qrt("run", model, "-d", "CPU", "--image", file, *flags)


def saved(image, path):
    image.save(path)
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return small_models.convolutional(tmp_path_factory.mktemp("image") / "cnn.onnx", 3, 16)


@pytest.fixture(scope="module")
def model(path):
    return qrt.ImageModel(path, "CPU", **OPTIONS)


def test_describes_itself(model):
    assert (model.task, len(model.labels)) == ("classification", 10)


@pytest.mark.parametrize("model_channels", [1, 3])
@pytest.mark.parametrize("shape", [(37, 29), (29, 37, 3), (9, 11, 4)])
def test_every_form_of_an_image_gives_what_the_command_prints(tmp_path, model_channels, shape):
    path = small_models.convolutional(tmp_path / "cnn.onnx", model_channels, 16)
    array = pixels(*shape)
    file = saved(Image.fromarray(array), tmp_path / "a.png")
    named = printed(path, file)
    unnamed = {key: value for key, value in named.items() if key != "file"}
    model = qrt.ImageModel(path, "CPU", **OPTIONS)
    in_memory = [file.read_bytes(), Image.fromarray(array), array, np.asfortranarray(array)]
    assert model.classify([file, str(file), *in_memory]) == [named] * 2 + [unnamed] * 4
    assert [model.predict(image) for image in in_memory] == [unnamed] * 4
    assert model.classify(np.atleast_3d(array)[None]) == [unnamed]


def test_a_jpeg_in_memory_is_decoded_as_its_file_is(path, model, tmp_path):
    file = saved(Image.fromarray(pixels(40, 30, 3)), tmp_path / "a.jpg")
    assert model.classify(memoryview(file.read_bytes()))["scores"] == printed(path, file)["scores"]


@pytest.mark.parametrize("name", ["a.jpg", "a.webp", "a.tiff"])
def test_an_image_is_turned_upright_in_every_form(model, tmp_path, name):
    tags = Image.Exif()
    tags[274] = 6
    file = tmp_path / name
    Image.fromarray(pixels(40, 30, 3)).save(file, exif=tags)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert upright.shape == (30, 40, 3)
    forms = [Image.open(file)] + [file.read_bytes()] * (name != "a.tiff")
    assert model.classify(forms) == [model.classify(upright)] * len(forms)


@pytest.mark.parametrize("mode", ["1", "P", "LA", "I;16"])
def test_a_pillow_image_is_read_as_its_png_is(path, model, tmp_path, mode):
    wide = Image.fromarray(pixels(24, 48).view(np.uint16))
    image = wide if mode == "I;16" else Image.fromarray(pixels(24, 24, 3)).convert(mode)
    expected = printed(path, saved(image, tmp_path / "a.png"))
    assert model.classify(image)["scores"] == expected["scores"]


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV", "LAB", "RGBX", "PA", "I", "F"])
def test_other_pillow_modes_are_converted_as_transformers_does(model, mode):
    image = Image.fromarray(pixels(24, 24, 3)).convert(mode)
    assert model.classify(image) == model.classify(np.asarray(image.convert("RGB")))


def test_embeddings_are_the_commands(path, tmp_path):
    arrays = [pixels(20, 30, 3), pixels(25, 20)]
    files = [saved(Image.fromarray(a), tmp_path / f"{i}.png") for i, a in enumerate(arrays)]
    expected = np.float32([printed(path, file, task="embedding")["embedding"] for file in files])
    model = qrt.ImageModel(path, "CPU", **{**OPTIONS, "task": "embedding"})
    np.testing.assert_array_equal(model.embed(arrays), expected, strict=True)
    np.testing.assert_array_equal(model.embed(files[1]), expected[1], strict=True)
    with pytest.raises(qrt.InvalidError, match="is for embedding, so it cannot classify"):
        model.classify(arrays)


def test_many_images_keep_their_order_through_threads_and_pickling(model):
    arrays = [pixels(16 + i, 20, 3) for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(pickle.loads(pickle.dumps(model)).classify, arrays))
    assert len({result["score"] for result in singly}) == len(arrays)
    assert model.classify(iter(arrays), batch=7) == singly
    assert model.classify([]) == []


@pytest.mark.parametrize(
    ("image", "kind", "message"),
    [
        (np.zeros((8, 8, 3), np.float32), qrt.InvalidError, r"images\[1\] holds float32"),
        (pixels(3, 8, 8), qrt.InvalidError, r"images\[1\] has shape \[3, 8, 8\].*channels last"),
        (pixels(8), qrt.InvalidError, r"images\[1\] has shape \[8\]"),
        (pixels(0, 8), qrt.InvalidError, r"images\[1\] has shape \[0,8,1\]"),
        (Image.new("F", (4, 4), 0.5), qrt.InvalidError, r"images\[1\] has mode F"),
        (Image.new("I", (4, 4), 256), qrt.InvalidError, r"images\[1\] has mode I"),
        (np.broadcast_to(np.uint8(0), (10**6, 10**6)), qrt.UnsupportedError, "over the limit"),
        (np.broadcast_to(np.uint8(0), (1, 2**24 + 1)), qrt.UnsupportedError, "over the limit"),
        (b"", qrt.UnsupportedError, r"images\[1\]: not a PNG or a JPEG"),
        (b"\x89PNG and no more", qrt.InvalidError, r"images\[1\]: a damaged"),
        ("absent.png", qrt.NotFoundError, "absent.png"),
        ("", qrt.InvalidError, r"images\[1\] needs"),
        ([[1, 2], [3, 4]], TypeError, r"images\[1\] is list"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_wrong_image_is_named(model, image, kind, message):
    with pytest.raises(kind, match=message):
        model.classify([pixels(8, 8), image])


@pytest.mark.parametrize("images", [None, {"image": "a.png"}, io.BytesIO(b"\x89PNG\n")])
def test_what_is_neither_an_image_nor_a_list_is_refused(model, images):
    with pytest.raises(TypeError, match="expected an image or a list"):
        model.classify(images)


def test_each_class_refuses_the_others_models(path, tmp_path):
    with pytest.raises(qrt.InvalidError, match=r"takes images, not text; use qrt\.ImageModel"):
        qrt.TextModel(path, "CPU")
    with pytest.raises(qrt.InvalidError, match=r"takes text, not images; use qrt\.TextModel"):
        qrt.ImageModel(small_models.bert(tmp_path / "bert"), "CPU")
