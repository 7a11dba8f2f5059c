"""Feeds the console from a flight's topics. The flight needs nothing of it."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid, Path
from std_msgs.msg import String

from hexpatrol.console.backdrop import overdue_picture
from hexpatrol.console.board import Board
from hexpatrol.console.chart import Chart
from hexpatrol.console.orders import OrderQueue
from hexpatrol.console.server import Server
from hexpatrol.console.settings import ConsoleSettings
from hexpatrol.errors import UserError
from hexpatrol.flight.operator.client import FleetClient
from hexpatrol.nodes import topics
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.attendant import Attendant
from hexpatrol.nodes.names import agent_name
from hexpatrol.nodes.patrol.paths import path_points_m
from hexpatrol.nodes.patrol.run_info import read_run_info
from hexpatrol.nodes.settings import describe, pick

SNAPSHOT_S = 0.2
_ORDERS_S = 0.02
_GROUND_S = 0.4


def _quietly(topic: topics.Topic) -> topics.Topic:
    """Best effort, so that a console that hangs can hold up no publisher."""
    return topic._replace(qos=protocol.LATEST)


class ConsoleNode(Attendant):
    """Serves the console of the flight in its namespace, and prints its links."""

    def __init__(self, name: str = "console", **placement: Any) -> None:
        super().__init__(name, describe(ConsoleSettings), **placement)
        self._settings = settings = pick(ConsoleSettings, self.given)
        settings.check_files()
        self.board = Board(self, time.monotonic)
        client = FleetClient(self, time.monotonic, pause=lambda: None)  # it only submits
        orders = OrderQueue(client, self.board.alerts)
        self.server = Server(settings, self.board, orders)
        self._charting = ThreadPoolExecutor(1)
        self._chart: Future[Chart] | None = None
        self._grid: OccupancyGrid | None = None
        self._routed = 0
        topics.RUN.subscribe(self, self._on_run)
        protocol.SITUATION.subscribe(self, self._on_situation)
        _quietly(topics.IDLENESS).subscribe(self, self._on_grid)
        self.every(_ORDERS_S, orders.work)
        self.every(_GROUND_S, self._draw_ground)
        self.every(SNAPSHOT_S, self._publish)
        self._print_links()

    def close(self) -> None:
        self.server.close()
        self._charting.shutdown(wait=False, cancel_futures=True)
        super().close()

    def _print_links(self) -> None:
        """Not by the logger, which would put them on /rosout and in bags."""
        address, secrets = self.server.address, self.server.secrets
        print(
            f"The console, with orders: {address}#{secrets.operator}\n"
            f"To watch only: {address}#{secrets.watcher}\n"
            f"For an alarm panel: POST {address}api/alarms with the token {secrets.panel}",
            flush=True,
        )

    def _on_run(self, message: String) -> None:
        def chart() -> Chart:
            return Chart(*read_run_info(message.data).ground(), self._settings)

        self._chart = self._charting.submit(chart)

    def _on_situation(self, message: String) -> None:
        if situation := protocol.read_situation(message.data):
            self.board.hear_situation(situation)

    def _on_grid(self, grid: OccupancyGrid) -> None:
        self._grid = grid

    def _on_route(self, agent: int, path: Path) -> None:
        self.board.hear_route(agent, path_points_m(path).tolist())

    def _draw_ground(self) -> None:
        grid, self._grid = self._grid, None
        if grid is None or not 0 < len(grid.data) == grid.info.width * grid.info.height:
            return
        info, corner = grid.info, grid.info.origin.position
        east_m, north_m = (
            corner.x + info.width * info.resolution,
            corner.y + info.height * info.resolution,
        )
        percents = np.frombuffer(grid.data, np.int8).reshape(info.height, info.width)
        self.board.hear_ground(overdue_picture(percents, (corner.x, corner.y, east_m, north_m)))

    def _publish(self) -> None:
        for agent in range(self._routed, len(self.names)):
            _quietly(topics.ROUTE).subscribe(
                self, partial(self._on_route, agent), agent_name(agent)
            )
            self._routed = agent + 1
        if self._chart and self._chart.done():
            chart, self._chart = self._chart, None
            try:
                self.board.show_chart(chart.result())
            except UserError as error:
                self.get_logger().error(str(error))
        self.server.publish(self.board.snapshot())
