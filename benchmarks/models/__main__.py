"""Makes every model and prints where it is."""

from . import WRITERS, model_path

for name in WRITERS:
    print(model_path(name))
