"""The one way in for images."""

import base64
import io
import os
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

ImageSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | dict[str, Any]
LONGEST_PATH = 1024


def load_image(source: ImageSource) -> Image.Image:
    """An upright RGB copy of a path, data URL, file's bytes, PIL image, array or undecoded `datasets` image.

    EXIF rotation is applied and transparency is blended onto white, so every route gives the same pixels.
    """
    if isinstance(source, dict) and ("bytes" in source or "path" in source):
        source = source.get("bytes") or source["path"]
    if isinstance(source, str) and source.startswith("data:"):
        source = base64.b64decode(source.partition(",")[2])
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        return _upright_rgb(source)
    if not isinstance(source, bytes | str | os.PathLike):
        raise TypeError(f"An image is a path, bytes, a data URL, a PIL image or an array, not {type(source).__name__}.")
    if isinstance(source, str) and ("://" in source or len(source) > LONGEST_PATH):
        raise ValueError(
            f"{source[:60]!r} is not a path. Pass a file, its bytes, or a data URL (data:image/png;base64,...)."
        )
    name = "The image data" if isinstance(source, bytes) else os.fspath(source)
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
        try:
            return _upright_rgb(Image.open(file))
        except UnidentifiedImageError as error:
            raise ValueError(f"{name} is not an image. Use PNG, JPEG, WebP, BMP, GIF or TIFF.") from error
        except Image.DecompressionBombError as error:
            raise ValueError(f"{name} has too many pixels to open safely. Crop or shrink it.") from error
        except (OSError, SyntaxError) as error:
            raise ValueError(f"{name} is damaged or cut short ({error}). Save or copy it again.") from error


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in {(), (3,), (4,)}:
        raise ValueError(
            f"The image array is {array.dtype} with shape {array.shape}. "
            "Give uint8 as (height, width), or (height, width, 3 or 4) in RGB order."
        )
    return Image.fromarray(array)


def _upright_rgb(image: Image.Image) -> Image.Image:
    if 0 in image.size:
        raise ValueError(f"The image is {image.width}x{image.height}, so it has no pixels. Check how it was cropped.")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip at 255 and turn the picture white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
