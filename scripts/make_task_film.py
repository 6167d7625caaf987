"""Film the built-in arm as it follows a cube and a tray that are moved while it works.

lfd train configs/move_cube.yaml
python scripts/make_task_film.py runs/move_cube/model.h5 docs/images/moved_cube.gif
"""

import sys

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

import lfd
from lfd.robots import SimulatedArm, replay
from lfd.robots.camera import FRAME_TIME, Camera, save_gif
from lfd.robots.simulator import every

CUBE, TRAY = np.array([0.58, -0.08, 0.02]), np.array([0.45, 0.12, 0.0])
SLIDE, SHIFT = np.array([-0.12, -0.2, 0.0]), np.array([0.13, 0.17, 0.0])
GREEN, INK = "#0a8f4a", "#1f2937"


def main(model: str, path: str) -> None:
    skill = lfd.load_primitive(model)
    arm, pictures, lifted = SimulatedArm(), [], [np.inf]
    camera, font = Camera(arm.model), ImageFont.truetype(findfont("DejaVu Sans"), 32)
    arm.put(CUBE)

    def progress(start: float, seconds: float) -> float:
        share = np.clip((arm.monotonic() - start) / seconds, 0.0, 1.0)
        return share**2 * (3 - 2 * share)

    def tray() -> np.ndarray:
        return TRAY + SHIFT * progress(lifted[0] + 0.4, 0.8)

    def disturb() -> None:
        if 0 < (share := progress(0.7, 0.9)) < 1:
            arm.put(CUBE + share * SLIDE)
        if arm.locate()[2] > 2 * CUBE[2]:
            lifted[0] = min(lifted[0], arm.monotonic())

    def draw() -> None:
        picture = camera.picture(arm.data.qpos)
        overlay = Image.new("RGBA", (2 * picture.width, 2 * picture.height))
        angle, pen = np.linspace(0, 2 * np.pi, 40), ImageDraw.Draw(overlay)
        ring = tray() + 0.045 * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
        pen.line((2 * camera.pixels(ring)).ravel().tolist(), GREEN, 4, joint="curve")
        caption = "The cube\nis moved" if lifted[0] == np.inf else "and so is\nits target"
        pen.multiline_text((24, 20), caption, INK, font, spacing=10)
        overlay = overlay.reduce(2)
        picture.paste(overlay, mask=overlay)
        pictures.append(picture)

    arm.watchers = [disturb, every(1.25 * FRAME_TIME, arm, draw)]
    replay(skill, arm, frames=lambda: arm.poses() | {"tray": lfd.Frame(tray())})
    save_gif(pictures + 8 * pictures[-1:], path)
    miss = np.linalg.norm((arm.locate() - tray())[:2])
    print(f"The cube ends {1000 * miss:.1f} mm from the centre of its moved target. Wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
