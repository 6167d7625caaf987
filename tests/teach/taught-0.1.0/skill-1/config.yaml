# Saved by lfd teach. Repeat the motion with: lfd train config.yaml
demos: {source: demos.h5}
model: {method: promp}
reproductions:
  motion:
    via:
    - phase: 0.55
      position: {x: 0.5, y: 0.05, z: 0.3}
    obstacles:
    - center: {x: 0.5, y: -0.1, z: 0.15}
      radius: 0.03
output: run
