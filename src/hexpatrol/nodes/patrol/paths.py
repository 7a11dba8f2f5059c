"""Intents' points and routes as nav_msgs/Path."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import Header

from hexpatrol.arrays import Floats
from hexpatrol.policies.intents import MAX_INTENT_POINTS


def new_path(header: Header, points_m: Floats) -> Path:
    path = Path(header=header)
    for x_m, y_m in () if np.isnan(points_m).all() else points_m.tolist():
        pose = PoseStamped(header=header)
        pose.pose.position.x, pose.pose.position.y = x_m, y_m
        path.poses.append(pose)
    return path


def path_points_m(path: Path) -> Floats:
    positions = (pose.pose.position for pose in path.poses[:MAX_INTENT_POINTS])
    points_m = np.array([(position.x, position.y) for position in positions]).reshape(-1, 2)
    return np.where(np.isfinite(points_m), points_m, np.nan)
