# A task: put a cube on a tray, wherever both are. Learn it, and watch the built-in arm do it, with:
#   lfd train configs/move_cube.yaml
#   lfd replay configs/move_cube.yaml
demos:
  source: ../demos_data/move_cube     # synthetic; the tool's pose, a gripper, and both objects
model:
  frames: {cube: cube_*, tray: tray_*, home: start}
reproductions:
  elsewhere:
    frames:
      cube: {origin: [0.4, -0.3, 0.02], rotation: {qx: 0, qy: 0, qz: 0.259, qw: 0.966}}
      tray: [0.6, 0.25, 0.0]
replay: {}                            # follows the cube as the simulator reports it
output: ../runs/move_cube
