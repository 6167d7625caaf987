# Saved by lfd teach. Repeat the motion with: lfd train config.yaml
demos: {source: demos.h5}
model: {method: promp}
reproductions:
  motion:
    via:
    - phase: 0.5
      position: {joint1: 0.1148, joint2: -0.1027, joint3: -0.0146, joint4: -2.2642,
        joint5: -0.0029, joint6: 2.1613, joint7: 0.8872}
output: run
