"""Widgets that leave a caption behind, since a saved page has no kernel to draw them."""

import os
from dataclasses import dataclass
from typing import Any

_WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass(frozen=True)
class Live:
    widget: Any
    caption: str

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data: dict[str, Any] = {"text/plain": self.caption, "text/markdown": f"*{self.caption}*"}
        if not os.environ.get("PCL_KIT_QUIET"):
            data[_WIDGET] = {
                "version_major": 2,
                "version_minor": 0,
                "model_id": self.widget.model_id,
            }
        return data, {"pcl_kit": "live"}


def keep_captions(model: dict[str, Any], **_: Any) -> None:
    """Jupyter's hook before saving a file. Widgets that are not `Live` are left alone."""
    cells = model["content"]["cells"] if model["type"] == "notebook" else ()
    for output in (output for cell in cells for output in cell.get("outputs", ())):
        if output.get("metadata", {}).get("pcl_kit") == "live":
            output["data"].pop(_WIDGET, None)
