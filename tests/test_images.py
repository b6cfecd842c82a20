import base64
import io

import numpy as np
import pytest
from PIL import Image

from reguide_hf import draw
from reguide_hf.screen import load_image


def test_exif_rotation_is_applied_once_by_every_route(tmp_path, noise):
    path, exif = tmp_path / "phone.jpg", Image.Exif()
    exif[0x0112] = 6
    noise(280, 112).save(path, exif=exif)
    data = path.read_bytes()
    with Image.open(path) as opened:
        upright = np.rot90(np.asarray(opened), -1)
        url = "data:image/jpeg;base64," + base64.b64encode(data).decode()
        for source in (path, str(path), data, opened, url, {"bytes": data, "path": None}, load_image(path), upright):
            assert np.array_equal(load_image(source), upright)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_blended_onto_white(mode):
    picture, file = Image.new("RGBA", (2, 1), (0, 0, 0, 0)), io.BytesIO()
    picture.putpixel((1, 0), (0, 0, 0, 255))
    picture.convert(mode).save(file, "PNG")
    assert np.asarray(load_image(file.getvalue())).tolist() == [[[255, 255, 255], [0, 0, 0]]]


def test_sixteen_bit_grey_is_scaled_not_clipped():
    grey = Image.fromarray(np.full((2, 2), 0x4000, np.uint16))
    assert load_image(grey).getpixel((0, 0)) == (64, 64, 64)


def test_bad_images_are_named(tmp_path, noise):
    noise().save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:900])
    (tmp_path / "notes.png").write_text("hello")
    for source, error, message in [
        (tmp_path / "cut.png", ValueError, "cut.png is damaged or cut short"),
        (tmp_path / "notes.png", ValueError, "notes.png is not an image"),
        (tmp_path / "gone.png", FileNotFoundError, "gone.png"),
        (np.zeros((3, 8, 8), np.float32), ValueError, "Give uint8"),
        (Image.new("RGB", (0, 5)), ValueError, "no pixels"),
        ("https://example.com/a.png", ValueError, "is not a path"),
        (7, TypeError, "not int"),
    ]:
        with pytest.raises(error, match=message):
            load_image(source)


def test_a_drawing_shows_windows_samples_and_the_point_on_a_copy():
    screenshot = Image.new("RGB", (400, 300), "white")
    view = {"window": [20, 20, 300, 280], "answers": [{"point": [60, 200]}, {"point": None}]}
    picture = draw(screenshot, {"point": [200, 100], "trace": {"views": [view]}})
    window, sample, point, elsewhere = (picture.getpixel(xy) for xy in [(20, 150), (60, 200), (200, 100), (350, 150)])
    assert len({window, sample, point, elsewhere}) == 4
    assert screenshot.getcolors() == [(400 * 300, elsewhere)]
