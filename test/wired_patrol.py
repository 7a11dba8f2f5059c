"""The safety layer and its links on simulated vehicles, judged from their true state."""

import math
from collections import defaultdict

from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.simulation.referee import MIN_DISTANCE_M, Referee
from wire import TICK_S, Wire


class Patrol(Wire):
    """Every tick asks the referee, who also judges the vehicles on the ground."""

    def __init__(self, fleet, **options):
        super().__init__(fleet, **options)
        self.policies = dict.fromkeys(range(len(self.vehicles)), self.circle)
        self.exempt = set()
        self.decisions = defaultdict(list)
        self.machines = {}
        self.referee = Referee(self.fleet, self.airspace, self.vehicles, parked_too=True)
        self.referee.is_exempt = self.exempt.__contains__

    def start_nodes(self, **changes):
        self.connect(**changes)
        for index in range(len(self.vehicles)):
            self.start_node(index)
        self.await_readiness()
        return self

    def stop_nodes(self):
        self.machines.clear()
        self.disconnect()

    def await_readiness(self):
        self.run(2)
        self.until(lambda: not any(m.own_objections() for m in self.machines.values()), 120)

    def visited(self, index=0):
        return {decision.state for decision in self.decisions[index]}

    def codes(self, index=0, event="state"):
        return [decision.code for decision in self.decisions[index] if decision.event == event]

    def start_node(self, index):
        link, inspector = self.links[index], self.inspectors[index]
        self.machines[index] = SafetyMachine(
            index,
            self.fleet,
            self.airspace,
            link,
            inspector,
            self.clock,
            self.decisions[index].append,
        )

    def restart_node(self, index):
        others, inspectors = self.links, self.inspectors
        others[index].close()
        self.connect([index])
        others[index], inspectors[index] = self.links[0], self.inspectors[0]
        self.links, self.inspectors = others, inspectors
        self.start_node(index)

    def tick(self):
        self.wait()
        for index, policy in self.policies.items():
            if index in self.machines:
                self.machines[index].propose(*policy(index))
        for beacon in [machine.tick() for machine in self.machines.values()]:
            for machine in self.machines.values():
                machine.hear(beacon)
        self.referee.watch(TICK_S)
        assert not self.referee.violations, f"{self.referee.violations}: {self.describe()}"
        assert self.referee.closest_m >= MIN_DISTANCE_M, self.describe()

    def describe(self):
        lines = [str(super().describe())]
        for index, decisions in self.decisions.items():
            told = [decision for decision in decisions if decision.event != "limit"]
            lines += [f"{index}: {d.time_s:.1f} {d.state.value}: {d.reason}" for d in told[-16:]]
        return "\n".join(lines)

    def circle(self, index):
        angle = math.pi / 2 - (self.now_s - 1000) / 12 * (-1) ** index
        x, y, _ = self.vehicles[index].position
        return 0.5 * (25 * math.cos(angle) - x), 0.5 * (25 + 15 * math.sin(angle) - y)

    def aim(self, index, x, y):
        def policy(_):
            here = self.vehicles[index].position
            return 0.5 * (x - here[0]), 0.5 * (y - here[1])

        self.policies[index] = policy

    def fly_to(self, index, x, y, limit_s=120):
        self.aim(index, x, y)
        self.until(lambda: math.dist(self.vehicles[index].position[:2], (x, y)) < 3, limit_s)

    def order(self, order, *indices):
        return [self.machines[index].order(order).accepted for index in indices or self.machines]

    def reach(self, state, *indices, limit_s=90):
        watched = [self.machines[index] for index in indices or self.machines]
        return self.until(lambda: all(each.state is state for each in watched), limit_s)

    def no_go(self):
        """Order a start that must fail. Returns the first vehicle's reason."""
        assert all(self.order(Order.START)), self.describe()
        self.reach(State.GROUNDED, limit_s=130)
        assert not any(vehicle.armed for vehicle in self.vehicles)
        return self.machines[0].reason

    def start(self):
        assert all(self.order(Order.START)), self.describe()
        flying = [index for index, each in enumerate(self.fleet.vehicles) if not each.spare]
        self.reach(State.PATROL, *flying, limit_s=150)
        self.run(10)
        return self

    def down(self, *indices, limit_s=120):
        """Wait until they have landed. Returns the largest distance from a pad."""
        indices = indices or range(len(self.vehicles))
        vehicles = [self.vehicles[index] for index in indices]
        self.until(lambda: not any(v.armed or v.airborne for v in vehicles), limit_s)
        return max(map(self.referee.from_pad_m, indices))
