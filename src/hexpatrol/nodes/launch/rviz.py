"""An RViz layout with its view fitted to the area."""

import yaml

from hexpatrol.nodes.launch.plan import RvizView

_VIEW_PIXELS = 600
_ORBIT_SIZES = 1.6


def fitted_layout(view: RvizView) -> str:
    layout = yaml.safe_load(view.layout.read_text(encoding="utf-8"))
    west, south, east, north = map(float, view.bounds_m)
    current, size_m = (
        layout["Visualization Manager"]["Views"]["Current"],
        max(east - west, north - south),
    )
    middle = {"X": (west + east) / 2, "Y": (south + north) / 2}
    if "Focal Point" in current:
        current.update({"Focal Point": middle | {"Z": 0.0}, "Distance": _ORBIT_SIZES * size_m})
    else:
        current.update(middle, Scale=_VIEW_PIXELS / size_m)
    return yaml.safe_dump(layout)
