# Parameters for two_teams.launch.py.
/**:
  ros__parameters:
    rate: 60.0
    json: true

/red/world:
  ros__parameters:
    agents: 2
    steps: 40

/blue/world:
  ros__parameters:
    agents: 3
    steps: 200
