"""Images and model files, as users bring them."""

import json
import shutil
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from program import tilewatch
from tilewatch import Inspector
from tilewatch.dataset.images import find_images, write_image
from tilewatch.errors import ModelError
from tilewatch.records import Reason
from tilewatch.vision import model_file
from tilewatch.vision.model_file import read_model
from tilewatch_training.simulator import Flaw


def shuffled_palette(image):
    return image.convert("P").remap_palette(np.random.default_rng(0).permutation(256).tolist())


def wide(image):
    return Image.fromarray(np.asarray(image).astype(np.uint16) * 257)


FORMS = {
    "grey.PNG": lambda image: image,
    "grey.bmp": lambda image: image,
    "grey.Tif": lambda image: image,
    "grey.pgm": lambda image: image,
    "rgb.png": lambda image: image.convert("RGB"),
    "rgb.bmp": lambda image: image.convert("RGB"),
    "rgba.png": lambda image: image.convert("RGBA"),
    "rgba.tiff": lambda image: image.convert("RGBA"),
    "grey alpha.png": lambda image: image.convert("LA"),
    "palette.png": shuffled_palette,
    "palette.bmp": shuffled_palette,
    "palette.tif": shuffled_palette,
    "pièce 16.png": wide,
    "16.tiff": wide,
    "16.pgm": wide,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_lossless_form_gives_the_same_score(inspector, picture, tmp_path, name):
    pixels = picture(flaws=(Flaw("scratch"),)).pixels
    FORMS[name](Image.fromarray(pixels)).save(tmp_path / name)
    assert inspector.inspect_file(tmp_path / name).score == inspector.inspect(pixels).score


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif", ".jpg", ".pgm"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.97])
def test_a_truncated_image_is_named_and_never_ok(inspector, picture, tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_image(path, picture().pixels)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    result = inspector.inspect_file(path)
    assert result.reason is Reason.UNREADABLE
    assert path.name in result.detail


def test_a_huge_image_is_refused_from_its_header(inspector, tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    assert "over the limit" in inspector.inspect_file(tmp_path / "huge.png").detail


def test_stray_files_are_passed_over_and_a_link_that_loops_is_followed_once(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("Thumbs.db", "._a.png", "notes.txt", "a.JPG", "sub/b.png"):
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / "a.JPG", tmp_path / "sub/b.png"]


def rewritten(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))


def manifest_with(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tile.tflite", lambda content: content[:-1] + b"x", "checksum of tile.tflite"),
        ("manifest.json", manifest_with(format_version=3, novelty=1), "Upgrade tilewatch"),
        ("manifest.json", manifest_with(view=None), "`view`"),
        ("manifest.json", manifest_with(checksums={}), "it lacks"),
        ("manifest.json", lambda _: "[", "damaged"),
        ("tile.tflite", lambda _: bytes(model_file.MAX_BYTES), "over the limit"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(small_model, tmp_path, name, change, cause):
    rewritten(small_model, tmp_path / "bad.tw", name, change)
    with pytest.raises(ModelError, match=cause):
        Inspector.load(tmp_path / "bad.tw")


def test_no_damaged_byte_goes_unnoticed(small_model, tmp_path):
    content, intact = small_model.read_bytes(), read_model(small_model).spec
    places = np.random.default_rng(0).integers([0] * 10 + [len(content) - 1200] * 30, len(content))
    for place in places:
        (tmp_path / "bad.tw").write_bytes(
            content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :]
        )
        try:
            assert read_model(tmp_path / "bad.tw").spec == intact
        except ModelError as error:
            assert "bad.tw" in str(error)


@pytest.mark.parametrize("kind", [np.int8, np.float32])
def test_a_runtime_that_computes_wrongly_fails_the_self_test(small_model, monkeypatch, kind):
    right = model_file.Graph.__call__

    def wrong(graph, values):
        answer = right(graph, values)
        return answer if answer.dtype != kind else answer ^ 8 if kind is np.int8 else answer * 0.5

    monkeypatch.setattr(model_file.Graph, "__call__", wrong)
    with pytest.raises(ModelError, match="self-test"):
        Inspector.load(small_model)


def test_every_layer_has_int8_weights_and_the_tile_graph_is_all_int8_in_xnnpack(small_model):
    from ai_edge_litert.interpreter import Interpreter

    for name, graph in read_model(small_model).graphs.items():
        interpreter = Interpreter(model_content=graph.content, num_threads=1)
        types = {tensor["index"]: tensor["dtype"] for tensor in interpreter.get_tensor_details()}
        layers = [
            op for op in interpreter._get_ops_details() if op["op_name"] in ("CONV_2D", "FULLY_CONNECTED")
        ]
        assert {types[layer["inputs"][1]] for layer in layers} == {np.int8}
        if name == "tile":
            assert set(types.values()) <= {np.int8, np.int32}
            interpreter.allocate_tensors()
            (delegate,) = (op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE")
            assert graph.input.index in delegate["inputs"]
            assert list(delegate["outputs"]) == [graph.output.index]


def test_camera_bytes_enter_a_graph_as_the_steps_of_their_grey_levels(small_model):
    graph = read_model(small_model).graphs["bottleneck"]
    frame = np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8)
    crop = frame[: graph.input.shape[1], : graph.input.shape[2]]
    assert np.array_equal(graph(crop), graph(graph.input.from_float((crop - 128.0) / 128)))


def test_embed_writes_a_vector_for_each_frame_or_defect(small_model, small_set, tmp_path):
    shutil.copytree(small_set / "test/scratch", tmp_path / "frames")
    (tmp_path / "frames/zz.png").write_bytes(b"no picture")
    for options, box in (((), False), (("--defects",), True)):
        said = tilewatch(
            "embed", small_model, tmp_path / "frames", "--out", tmp_path / "v.npy", *options, status=1
        )
        vectors = np.load(tmp_path / "v.npy")
        index = [json.loads(line) for line in (tmp_path / "v.index.jsonl").read_text().splitlines()]
        assert "zz.png" in said
        assert vectors.shape == (len(index), 64)
        assert len({row["source"] for row in index}) == 4
        assert len(np.unique(vectors, axis=0)) == len(vectors)
        assert all(("width" in row) == box for row in index)
