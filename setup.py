"""One package for pip and colcon. The metadata is here because colcon reads only this file."""

import os
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

ROS_PACKAGES = {
    "rclpy[fastrtps]": "7.1.6",
    "diagnostic-msgs": "5.3.6",
    "geometry-msgs": "5.3.6",
    "nav-msgs": "5.3.6",
    "rosgraph-msgs": "2.0.3",
    "sensor-msgs": "5.3.6",
    "std-msgs": "5.3.6",
    "std-srvs": "5.3.6",
    "visualization-msgs": "5.3.6",
}


def installed(source: str, destination: str) -> list[tuple[str, list[str]]]:
    """The `data_files` entries that copy the tree `source` to `destination`."""
    return [
        (str(destination / path.parent.relative_to(source)), [str(path)])
        for path in sorted(Path(source).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]


def interpreter() -> list[str]:
    """Under colcon, the note of which Python `make install` gave the dependencies to."""
    note = Path(".venv", "interpreter")
    return [str(note)] if os.environ.get("COLCON") and note.is_file() else []


manifest = ElementTree.parse("package.xml")

setup(
    name="hexpatrol",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license="Apache-2.0",
    python_requires=">=3.10",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"": ["py.typed", "*.html", "*.css", "*.js", "*.md", "page/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/hexpatrol"]),
        ("share/hexpatrol", ["package.xml", *interpreter()]),
        *installed("config", "share/hexpatrol/config"),
        *installed("launch", "share/hexpatrol/launch"),
        *installed("models", "share/hexpatrol/models"),
        *installed("scripts", "lib/hexpatrol"),
    ],
    entry_points={"console_scripts": ["hexpatrol = hexpatrol.cli.start:main"]},
    install_requires=[
        "defusedxml>=0.7",
        "jinja2>=3.0",
        "matplotlib>=3.7",
        "networkx>=2.8",
        "numba>=0.60",
        "numpy>=1.26",
        "pillow>=10.0",
        "pydantic>=2.7",
        "pyogrio>=0.10",
        "pyproj>=3.6",
        "PyYAML>=6.0",
        "rasterio>=1.3",
        "rich>=13.7",
        "rosbags>=0.10.7",
        "safetensors>=0.4",
        "scipy>=1.11",
        "shapely>=2.1",
        "transforms3d>=0.4.2",
        "typer>=0.16",
    ],
    extras_require={
        "ros": [f"ros-jazzy-{name}=={version}" for name, version in ROS_PACKAGES.items()],
        "ros-kilted": [f"ros-kilted-{name}" for name in ROS_PACKAGES],
        "train": ["gymnasium>=1.1", "neat-python>=2.0,<2.1", "pettingzoo>=1.25", "torch>=2.4"],
        "flight": ["aiohttp>=3.10", "pymavlink>=2.4.41", "pyserial>=3.5", "XStatic-Leaflet>=1.9.3"],
        "cluster": ["ray>=2.40"],
        "dev": [
            "hypothesis",
            "import-linter>=2.18; python_version >= '3.11'",
            "mavsdk",
            "mypy",
            "psutil",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "stable-baselines3",
            "torch==2.13.0",
            "types-PyYAML",
            "websocket-client",
        ],
    },
)
