"""An RViz layout with its view fitted to the area."""

import yaml

from hexpatrol.nodes.launch.plan import RvizView

_VIEW_PIXELS = 600


def fitted_layout(view: RvizView) -> str:
    layout = yaml.safe_load(view.layout.read_text(encoding="utf-8"))
    west, south, east, north = map(float, view.bounds_m)
    layout["Visualization Manager"]["Views"]["Current"].update(
        X=(west + east) / 2,
        Y=(south + north) / 2,
        Scale=_VIEW_PIXELS / max(east - west, north - south),
    )
    return yaml.safe_dump(layout)
