# The fleet of rovers.py. Each rover's odometry counts from where it starts.
version: 1
airframes:
  rover: {max_speed_m_s: 2, braking_m_s2: 1, endurance_s: 7200}
vehicles:
  - name: rover0
    altitude_m: 0
    pad: {x: 15, y: 15}
    robot: {drive: differential, odom: /rover0/odom, cmd_vel: /rover0/cmd_vel, stamped: false, origin: pad}
  - name: rover1
    altitude_m: 0
    pad: {x: 45, y: 15}
    robot: {drive: differential, odom: /rover1/odom, cmd_vel: /rover1/cmd_vel, stamped: false, origin: pad, origin_yaw_deg: 90}
  - name: rover2
    altitude_m: 0
    pad: {x: 75, y: 15}
    robot: {drive: differential, odom: /rover2/odom, cmd_vel: /rover2/cmd_vel, stamped: false, origin: pad, origin_yaw_deg: 180}
