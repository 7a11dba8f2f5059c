"""A patrol whose vehicles work their gimbals and cameras, as their nodes do."""

from hexpatrol.flight.payload.log import FootageLog, footage_logs
from hexpatrol.flight.payload.recorder import Recorder
from hexpatrol.flight.reasons import Code
from hexpatrol.reports.recordings import read_recordings

OWN_ALERTS = Code.GIMBAL_ASTRAY, Code.CAMERA_FAILS, Code.CAMERA_WORSE


class Recorded:
    """Adds a recorder to the first vehicle of a `Patrol` whose nodes have been started."""

    def __init__(self, patrol, folder):
        self.patrol, self.folder, self.vehicle = patrol, folder, patrol.vehicles[0]
        self.start_recorder()
        tick = patrol.tick
        patrol.tick = lambda: (tick(), self.recorder.tick())

    def start_recorder(self):
        patrol = self.patrol
        log = FootageLog(self.folder, "uav0", patrol.clock)
        self.recorder = Recorder(patrol.machines[0], patrol.links[0], patrol.fleet, log)

    @property
    def alerts(self):
        return [code for code in self.patrol.codes(event="alert") if code in OWN_ALERTS]

    @property
    def recordings(self):
        return [each for path in footage_logs(self.folder) for each in read_recordings(path)]
