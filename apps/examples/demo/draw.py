"""Draws t_shirt.png beside this file: light on dark, like the training data."""

from pathlib import Path

from PIL import Image, ImageDraw

SIDE = 224
# Drawn larger and shrunk, for smooth edges.
OVERSAMPLING = 4
BACKGROUND, PRINT, SEAM, CLOTH = 0, 120, 160, 205

# Points are (x from the middle, y from the top), in hundredths of the side.
Point = tuple[float, float]
RIGHT_HALF: list[Point] = [(11, 3), (28, 8), (43, 30), (31, 38), (26, 31), (27, 97)]


def pixels(*points: Point) -> list[Point]:
    scale = SIDE * OVERSAMPLING / 100
    return [((50 + x) * scale, y * scale) for x, y in points]


def main() -> None:
    picture = Image.new("L", (SIDE * OVERSAMPLING,) * 2, BACKGROUND)
    pen = ImageDraw.Draw(picture)
    pen.polygon(pixels(*RIGHT_HALF, *((-x, y) for x, y in reversed(RIGHT_HALF))), CLOTH)
    for side in (-1, 1):
        pen.line(pixels((side * 27, 8), (side * 26, 31)), SEAM, width=2 * OVERSAMPLING)
    pen.ellipse(pixels((-11, -7), (11, 11)), BACKGROUND)  # The neck.
    pen.ellipse(pixels((-11, 30), (11, 52)), PRINT)
    picture.reduce(OVERSAMPLING).save(Path(__file__).with_name("t_shirt.png"), optimize=True)


if __name__ == "__main__":
    main()
