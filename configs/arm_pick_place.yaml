# Pick and place in joint space, from five simulated demos. Run and watch with:
#   lfd train configs/arm_pick_place.yaml
#   lfd replay runs/arm_pick_place/further.csv
demos:
  source: ../demos_data/arm_pick_place  # joint1 to joint7 in radians; gripper in metres
model:
  method: promp
reproductions:
  as_shown: {}
  further:
    via:                                # postures from Kinematics().solve
      - at: grasp                       # the gripper closes on the cube, at x 0.5, y -0.2
        position: {joint1: -0.234, joint2: 0.548, joint3: -0.126, joint4: -2.223,
                   joint5: 0.178, joint6: 2.762, joint7: 0.279}
      - at: release                     # and opens at x 0.6, y 0.3
        position: {joint1: 0.404, joint2: 0.813, joint3: 0.064, joint4: -1.684,
                   joint5: -0.078, joint6: 2.495, joint7: 1.296}
output: ../runs/arm_pick_place
