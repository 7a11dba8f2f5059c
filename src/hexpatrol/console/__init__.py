"""The operator's console: a live map, alerts and orders in a browser. Needs no ROS."""
